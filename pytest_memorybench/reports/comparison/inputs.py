"""Reading runs and baselines, and choosing which of their results to compare."""

from collections.abc import Sequence
from pathlib import Path

from pytest_memorybench.core.errors import UsageError
from pytest_memorybench.gate.baseline import read_baseline
from pytest_memorybench.reports.comparison.data import Side, pairs_within
from pytest_memorybench.reports.summary import side_of
from pytest_memorybench.runs.folder import MANIFEST, QUESTIONS, SUMMARY, SUMMARY_PAGE, RunFolder
from pytest_memorybench.runs.saved import open_run

Pair = tuple[Side, Side]


def read_sides(path: Path) -> list[Side]:
    if not path.exists():
        raise UsageError(f"{path} does not exist. Name a run's folder or a baseline's file.")
    of_a_run = path.name.removesuffix(".gz") in (MANIFEST, QUESTIONS, SUMMARY, SUMMARY_PAGE)
    if path.is_dir() or (of_a_run and RunFolder(path.parent).holds_run()):
        run = open_run(path if path.is_dir() else path.parent)
        return [side_of(run, subject, run.result(subject), str(path)) for subject in run.manifest.results]
    baseline = read_baseline(path)
    return [Side(baseline.as_result(), str(path), thresholds=baseline.thresholds)]


def choose_pairs(inputs: Sequence[Sequence[Side]]) -> tuple[list[Pair], list[str]]:
    """The first input against each of the others, or one run's providers; and a note on each result left out."""
    measured = [[side for side in sides if side.result.questions] for sides in inputs]
    for sides, usable in zip(inputs, measured, strict=True):
        if not usable:
            why = " ".join(f"{side.name} is {side.result.status}: {side.result.reason}" for side in sides)
            raise UsageError(f"There is nothing to compare. {why or 'A run holds no result.'}")
    first, *others = measured
    pairs = [pair for other in others for pair in _across(first, other)] if others else list(pairs_within(first))
    if not pairs:
        raise UsageError(f"{first[0].source} has one provider for each dataset. Name a second run or baseline.")
    used = {id(side) for pair in pairs for side in pair}
    unused = [side for sides in inputs for side in sides if id(side) not in used]
    return pairs, [
        f"Left out: {side.name}, which {'has no counterpart' if side.result.questions else 'measured nothing'}."
        for side in unused
    ]


def _across(first: Sequence[Side], second: Sequence[Side]) -> list[Pair]:
    ours, theirs = _by_dataset(first), _by_dataset(second)
    groups = [(ours[name], theirs[name]) for name in ours if name in theirs]
    if len(ours) == len(theirs) == 1:
        # Whatever the two are called, their fingerprints say whether the data is the same.
        groups = [(list(first), list(second))]
    pairs = [
        (a, b)
        for left, right in groups
        for a in left
        for b in right
        if 1 in (len(left), len(right)) or a.result.provider == b.result.provider
    ]
    if not pairs:
        held = "; ".join(side.name for side in (*first, *second))
        raise UsageError(f"No two results have both their dataset and their provider in common: {held}.")
    return pairs


def _by_dataset(sides: Sequence[Side]) -> dict[str, list[Side]]:
    found: dict[str, list[Side]] = {}
    for side in sides:
        found.setdefault(side.result.dataset, []).append(side)
    return found
