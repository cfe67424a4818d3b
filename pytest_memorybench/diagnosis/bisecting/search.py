"""Halving a history of commits, through merges and past commits that give no verdict."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pytest_memorybench.diagnosis.bisecting.repository import Repository

# Whether a commit is bad; None where it cannot tell.
IsBad = Callable[[str], bool | None]


@dataclass(frozen=True)
class Boundary:
    good: str
    bad: str
    # The commits between them, none of which gave a verdict. Without any, `good` is a parent of `bad`.
    skipped: tuple[str, ...] = ()
    # `bad` is a merge, and the branch that it brought in could not be searched.
    branch_unsearched: bool = False


def find_boundary(repository: Repository, good: str, bad: str, is_bad: IsBad) -> Boundary:
    """Search one line of parents. If that ends at a merge which brought the loss in, search its branch next."""
    found = halve(repository.line(good, bad), is_bad)
    if found.skipped:
        return found
    unsearched = False
    for tip in repository.parents(found.bad):
        if tip == found.good or (verdict := is_bad(tip)) is False:
            continue
        fork = repository.fork_point(found.good, tip)
        # A branch may be older than whatever made these questions pass, and then all of it looks bad.
        if fork is None or is_bad(fork) is not False:
            unsearched = True
        elif verdict:
            return find_boundary(repository, fork, tip, is_bad)
        else:
            return halve([*repository.line(fork, tip), found.bad], is_bad)
    return Boundary(found.good, found.bad, branch_unsearched=unsearched)


def halve(line: Sequence[str], is_bad: IsBad) -> Boundary:
    """The first of the line is good, and the last is bad."""
    low, high = 0, len(line) - 1
    skipped: set[int] = set()
    while True:
        tried = sorted({low, high, *(place for place in skipped if low < place < high)})
        # Commits that cannot run come in runs, so the next is taken as far from them as can be.
        start, end = max(itertools.pairwise(tried), key=lambda gap: gap[1] - gap[0])
        if end - start == 1:
            return Boundary(line[low], line[high], tuple(line[low + 1 : high]))
        middle = (start + end) // 2
        verdict = is_bad(line[middle])
        if verdict is None:
            skipped.add(middle)
        elif verdict:
            high = middle
        else:
            low = middle
