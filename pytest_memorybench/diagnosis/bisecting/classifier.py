"""Telling a good commit from a bad one, by how the two ends differ and how much their trials vary."""

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pytest_memorybench.diagnosis.bisecting.loss import Selection, Signal, Values
from pytest_memorybench.scoring.metrics import metric_named

# What a commit's trial of some number finds.
Measure = Callable[[str, Selection, int], Values]

END_TRIALS = 5
MOST_TRIALS = 6
# Two trials of each end on few questions, then those on many.
MOST_AT_ENDS = 2 * (2 + END_TRIALS)
# How many standard deviations of a trial must lie between the ends.
_LEAST_GAP = 2.0
# A noisy commit is tried until one verdict is 200 times as likely as the other: Wald's sequential test.
_LOG_ODDS = math.log(200)
_TINY = 1e-6


class Classification(NamedTuple):
    # None where the trials do not tell.
    is_bad: bool | None
    # 0 at the bad end, and 1 at the good one.
    position: float
    trials: int


class NoDifference(Exception):
    """The ends cannot be told apart."""

    def __init__(self, cause: Literal["noise", "good-is-bad", "bad-is-good"]) -> None:
        self.cause = cause


@dataclass(frozen=True)
class CommitClassifier:
    """Calls a commit good or bad, by which end its trials are nearer to."""

    selection: Selection
    # For each signal that counts: its value at the bad end, and how much higher the good end's is.
    scale: dict[Signal, tuple[float, float]]
    # The provider says that it is deterministic, and the trials bear that out.
    exact: bool = False
    # The standard deviation of a trial's position. None where the ends' trials did not vary.
    noise: float | None = None

    def position(self, values: Values) -> float:
        by_question = defaultdict(list)
        for signal, (low, gap) in self.scale.items():
            share = (values.get(signal, 0.0) - low) / gap
            by_question[signal[0]].append(min(1.0, max(0.0, share)) if self.noise is None else share)
        return statistics.fmean(map(statistics.fmean, by_question.values()))

    def classify(self, measure: Measure, commit: str, first: int = 0, least: int = 1) -> Classification:
        """`first` numbers the first trial, so that a second look can have new ones."""
        positions: list[float] = []
        for number in range(first, first + MOST_TRIALS):
            positions.append(self.position(measure(commit, self.selection, number)))
            mean, made = statistics.fmean(positions), len(positions)
            if self.noise is None:
                settled = self.exact or made >= 3 or (made >= least and mean in (0, 1))
            else:
                settled = made >= 2 and made * abs(mean - 0.5) / self.noise**2 >= _LOG_ODDS
            if settled:
                return Classification(mean <= 0.5, mean, made)
        return Classification(None, mean, made)


def calibrate(
    measure: Measure, good: str, bad: str, selections: Sequence[Selection], failed: Values, trusted: Callable[[], bool]
) -> CommitClassifier:
    """Try both ends, on the first of the selections that tells them apart. `failed` is what the failing run found."""
    for selection in dict.fromkeys(selections):
        low = measure(bad, selection, 0)
        reproduced = _same(low, {signal: failed[signal] for signal in selection.signals if signal in failed})
        exact = reproduced and trusted()
        if not exact and not _same(low, measure(bad, selection, 1)):
            break
        high = measure(good, selection, 0)
        exact = exact and trusted()
        if not exact and not _same(high, measure(good, selection, 1)):
            break
        gaps = {signal: high.get(signal, 0.0) - low.get(signal, 0.0) for signal in selection.signals}
        scale = {signal: (low.get(signal, 0.0), gap) for signal, gap in gaps.items() if gap > _TINY}
        # A provider that passed for steady may have lost the others by chance, which a wider look would show.
        if 2 * len({question for question, _ in scale}) >= len(selection.questions):
            return CommitClassifier(selection, scale, exact)
    else:
        recovered = [signal for signal in failed.keys() & low.keys() if low[signal] > failed[signal] + _TINY]
        raise NoDifference("bad-is-good" if 2 * len(recovered) >= len(selection.signals) else "good-is-bad")
    return _through_noise(measure, good, bad, selections[-1], failed)


def _through_noise(measure: Measure, good: str, bad: str, selection: Selection, failed: Values) -> CommitClassifier:
    """Every signal counts alike: to choose among them by the ends' trials would turn their noise into a gap."""
    units = {s: max(1.0, abs(failed.get(s, 1.0))) if metric_named(s[1]).is_amount else 1.0 for s in selection.signals}
    raw = CommitClassifier(selection, {signal: (0.0, unit) for signal, unit in units.items()}, noise=0.0)
    lows, highs = ([raw.position(measure(end, selection, n)) for n in range(END_TRIALS)] for end in (bad, good))
    low, gap = statistics.fmean(lows), statistics.fmean(highs) - statistics.fmean(lows)
    spread = math.sqrt((statistics.variance(lows) + statistics.variance(highs)) / 2)
    if gap <= max(_TINY, _LEAST_GAP * spread):
        raise NoDifference("noise")
    # So few trials may well understate the noise.
    noise = max(spread / gap, 0.3)
    return CommitClassifier(
        selection, {signal: (low * unit, gap * unit) for signal, unit in units.items()}, noise=noise
    )


def _same(one: Values, other: Values) -> bool:
    return all(abs(one.get(signal, 0.0) - other.get(signal, 0.0)) <= _TINY for signal in itertools.chain(one, other))
