"""A bisection from its first words to its verdict: the cost, the two ends, the search, and a second look."""

import itertools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from pytest_memorybench.diagnosis.bisecting.classifier import (
    END_TRIALS,
    MOST_AT_ENDS,
    MOST_TRIALS,
    CommitClassifier,
    NoDifference,
    calibrate,
)
from pytest_memorybench.diagnosis.bisecting.loss import ResultLoss, Selection, Values, values_in
from pytest_memorybench.diagnosis.bisecting.repository import Repository, short
from pytest_memorybench.diagnosis.bisecting.submodules import submodules_of
from pytest_memorybench.diagnosis.bisecting.trials import Trials, Undecided
from pytest_memorybench.diagnosis.bisecting.worktree import CannotRun
from pytest_memorybench.storage.manifest import Manifest
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.text import one_line
from pytest_memorybench.support.wording import count, listed

# Whether a commit is bad; None where it cannot tell.
IsBad = Callable[[str], bool | None]
Say = Callable[[str], None]
_AGAINST_NOISE = "Take the model's noise away with --recordings, or bisect a run that has more questions."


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


def ends_of(repository: Repository, manifest: Manifest, good: str, bad: str | None, say: Say) -> tuple[str, str]:
    """The good commit, which is an ancestor of the bad one, and the bad one."""
    if bad is None:
        measured = manifest.git_commit if re.fullmatch("[0-9a-f]{40,64}", manifest.git_commit or "") else None
        bad = repository.find(measured) if measured and not manifest.git_dirty else None
        if bad is None:
            say("The run was not made from a clean commit of this clone, so HEAD is the bad end.")
    first, last = repository.commit(good, "--good"), repository.commit(bad or "HEAD", "--bad")
    fork = repository.fork_point(first, last)
    if fork is None:
        raise UsageError(f"git finds no history that joins {short(first)} and {short(last)}.{repository.advice}")
    if fork == last:
        raise UsageError(f"--good must be older than the bad commit, {short(last)}. Name an earlier one, or use --bad.")
    if fork != first:
        say(f"{one_line(good)} is no ancestor of {short(last)}, so the good end is where they part, {short(fork)}.")
    return fork, last


def most_trials(commits: int) -> int:
    """For the ends, for twice the halvings so that skips and merges have room, and for the second look."""
    return MOST_AT_ENDS + MOST_TRIALS * (min(commits + 1, 2 * _halvings(commits) + 4) + 2)


def cost_of(loss: ResultLoss, commits: int, replay_only: bool) -> Iterator[str]:
    def each(selection: Selection) -> str:
        histories = f"{len(selection.histories)} {'history' if len(selection.histories) == 1 else 'histories'}"
        size = f" ({count(turns, 'turn')})" if (turns := loss.turns(selection)) else ""
        return f"{count(len(selection.questions))} of {histories}{size}"

    most = most_trials(commits)
    yield f"A deterministic provider takes about {2 + _halvings(commits)} trials, each on {each(loss.few)}."
    yield f"At most, with noise, merges and skipped commits: {most} trials, each on {each(loss.many)}."
    calls, cost = 0.0, 0.0
    for spend in loss.record.spending:
        if spend.phase in ("ingest", "search") or loss.needs_answers:
            ingested = len(loss.many.histories) / len({row.history for row in loss.rows.values()})
            share = ingested if spend.phase == "ingest" else len(loss.many.questions) / len(loss.rows)
            share *= most / max(1, loss.run.manifest.repeats)
            made = spend.calls + (0 if replay_only and spend.phase in ("ingest", "search") else spend.cached)
            calls += share * made
            cost += (
                share * made * (spend.cost / spend.calls if spend.calls and spend.cost is not None else math.nan)
                if made
                else 0
            )
    if calls:
        price = "of unknown price" if math.isnan(cost) else f"or ${cost:,.2f}"
        yield f"At the run's rate that is {math.ceil(calls):,} model calls, {price}, if none is replayed or cached."
    elif not replay_only and any(row.tracing and row.tracing.of_agent for row in loss.rows.values()):
        yield "None of the agent's model calls was counted in the run, so what the trials cost is unknown."
    else:
        yield "The run shows no model call that a trial would pay for."


def _halvings(commits: int) -> int:
    return math.ceil(math.log2(commits))


class Bisection:
    def __init__(self, trials: Trials, good: str, bad: str, say: Say) -> None:
        """Checks both ends. Raises `Undecided` if they do not differ as the run says."""
        self._trials, self._repository, self._say = trials, trials.project.repository, say
        self._good, self._bad = good, bad
        loss = trials.loss
        failed = values_in(loss.run, loss.record, loss.many.signals)
        try:
            self.classifier: CommitClassifier = calibrate(
                self._at_an_end, good, bad, (loss.few, loss.many), failed, lambda: trials.deterministic
            )
        except NoDifference as error:
            raise Undecided(" ".join(self._why_alike(error.cause)) + trials.project.missing_note(good, bad)) from None
        if self.classifier.noise is not None:
            say(f"The provider is noisy, but {END_TRIALS} trials tell the ends apart. Each commit gets several.")
        self._verdicts: dict[str, bool | None] = {good: False, bad: True}
        self._positions = {good: 1.0, bad: 0.0}
        self._show(bad, "bad")
        self._show(good, "good")

    def find(self) -> Boundary:
        """The first bad commit, and its good parent."""
        found = find_boundary(self._repository, self._good, self._bad, self._is_bad)
        if found.skipped:
            suspects = listed(map(short, (*found.skipped, found.bad)), most=20)
            raise Undecided(
                f"The first bad commit is one of {suspects}: all but the last were skipped. "
                "If a command would make them run, pass it with --setup."
                + self._trials.project.missing_note(*found.skipped)
            )
        if not self.classifier.exact:
            self._confirm(found)
        if found.branch_unsearched:
            self._say(
                "This merge brought the loss in. Its branch does not start from a good commit, so was not searched."
            )
        if (share := self._positions[found.good] - self._positions[found.bad]) < 0.9 and self.classifier.noise is None:
            self._say(f"This commit accounts for {share:.0%} of the fall in these questions. Others have the rest.")
        before = {each.path: each.commit for each in submodules_of(self._repository, found.good)}
        for each in submodules_of(self._repository, found.bad):
            if (old := before.get(each.path, each.commit)) != each.commit:
                moved = f"{one_line(each.path)} from {short(old)} to {short(each.commit)}"
                self._say(f"The first bad commit moves the submodule {moved}.")
        return found

    def _at_an_end(self, commit: str, selection: Selection, number: int) -> Values:
        try:
            return self._trials.values(commit, selection, number)
        except CannotRun as error:
            end = "good" if commit == self._good else "bad"
            advice = f"Name another with --{end}, or prepare each commit with --setup."
            advice += self._trials.project.missing_note(commit)
            raise Undecided(f"The {end} end, {short(commit)}, cannot run: {str(error).rstrip('.')}. {advice}") from None

    def _is_bad(self, commit: str) -> bool | None:
        if commit not in self._verdicts:
            try:
                reading = self.classifier.classify(self._trials.values, commit)
                self._verdicts[commit], self._positions[commit] = reading.is_bad, reading.position
                why = f"{reading.trials} trials do not tell" if reading.is_bad is None else ""
            except CannotRun as error:
                self._verdicts[commit], why = None, f"cannot run: {error}"
            self._show(commit, "skip" if why else "bad" if self._verdicts[commit] else "good", why)
        return self._verdicts[commit]

    def _confirm(self, found: Boundary) -> None:
        """One wrong verdict on the way would name a wrong commit, so the last two are tried afresh."""
        for commit in (found.bad, found.good):
            try:
                verdict = self.classifier.classify(self._trials.values, commit, first=MOST_TRIALS, least=2).is_bad
            except CannotRun:
                verdict = None
            if verdict is not self._verdicts[commit]:
                raise Undecided(
                    f"The provider is too noisy to bisect: new trials of {short(commit)} do not bear out its "
                    f"first verdict. {_AGAINST_NOISE}"
                )
        self._say("New trials of the commit and its parent agree.")

    def _why_alike(self, cause: str) -> Iterator[str]:
        good, bad, record = short(self._good), short(self._bad), self._trials.loss.record
        if cause == "noise":
            yield f"The provider is too noisy to bisect: {END_TRIALS} trials of each do not tell {good} from {bad}."
            yield _AGAINST_NOISE
        elif cause == "good-is-bad":
            yield f"The good end, {good}, is not good: it does no better than {bad} on most of the lost questions."
            yield "Name an older commit with --good. If the system runs in a server, have --setup start each commit's."
        else:
            yield f"The bad end, {bad}, is not bad: it does not lose these questions. Name another with --bad."
            yield "Or the run differed in something else: uncommitted work, an option or an installed package."
        if self._trials.suite.result_name != record.provider:
            yield f"The run measured {one_line(record.provider, 100)}, which is not the provider here: see --provider."
        if borrowed := self._trials.project.borrowed:
            yield f"Not committed, and so the same at both ends: {one_line(listed(sorted(borrowed), most=3))}."

    def _show(self, commit: str, verdict: str, why: str = "") -> None:
        self._say(f"  {verdict:<5}{short(commit)}  {self._repository.describe(commit)}{f' ({why})' if why else ''}")
