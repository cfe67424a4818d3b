"""The gate's rule: pair two sets of questions, and judge each metric's move in each slice."""

import math
import operator
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

from pytest_memorybench.core.scored import OVERALL, Scored
from pytest_memorybench.gate.verdict import IMPROVED, INCONCLUSIVE, PASS, REGRESSION, Finding
from pytest_memorybench.scoring.aggregate import lower_is_better, slices
from pytest_memorybench.scoring.sign_flip import sign_flip_p_values

FALSE_ALARMS = 0.05
DIGITS = 6
# Without chance, a move counts once the questions' changes add up to this much.
CERTAIN_MOVE = 3
# The fewest clusters whose all falling together is rarer than half of the false-alarm budget: 2 ** -6 < 0.025.
FEWEST_CLUSTERS = 6

# The questions that moved, each with how much better it did.
_Gains = list[tuple[Scored, float]]


class Pairs(NamedTuple):
    """One metric's values on both sides, question by question."""

    questions: Sequence[Scored]
    before: Sequence[float]
    after: Sequence[float]


@dataclass(frozen=True)
class Rule:
    # From a slice and a metric to the largest move that is ignored.
    threshold: Callable[[str, str], float]
    # The metrics in which nothing is chance.
    certain: Collection[str] = ()


def rounded(metrics: Mapping[str, float], names: Iterable[str]) -> dict[str, float]:
    """Values as a baseline stores them. One that is not a finite number counts as absent."""
    values = {name: metrics[name] for name in names if name in metrics}
    return {name: round(float(value), DIGITS) for name, value in values.items() if math.isfinite(value)}


def pair_up(before: Sequence[Scored], after: Sequence[Scored], metrics: Sequence[str]) -> dict[str, dict[str, Pairs]]:
    """By slice, then metric, the questions that have a value on both sides, in the order of their ids."""
    old = {question.id: question for question in before}
    shared = sorted((question for question in after if question.id in old), key=lambda question: question.id)
    paired: dict[str, dict[str, Pairs]] = {}
    for name, members in slices(shared, tags=False).items():
        earlier = [old[question.id] for question in members]
        paired[name] = {}
        for metric in metrics:
            one, other = _column(earlier, metric), _column(members, metric)
            both = list(map(math.isfinite, map(operator.add, one, other)))
            if any(both):
                paired[name][metric] = Pairs(
                    list(compress(members, both)), list(compress(one, both)), list(compress(other, both))
                )
    return paired


def _column(questions: Sequence[Scored], metric: str) -> list[float]:
    """Both sides are rounded as a baseline is, so that rounding moves nothing."""
    values = [question.metrics.get(metric, math.nan) for question in questions]
    stored = {value: round(float(value), DIGITS) for value in set(values)}
    return list(map(stored.__getitem__, values))


def judge(paired: Mapping[str, Mapping[str, Pairs]], rule: Rule) -> tuple[Finding, ...]:
    """The overall scores are tested together on half of the false-alarm budget, and all others on the rest."""
    findings: list[Finding] = []
    for overall in (True, False):
        family = [(name, metric) for name in paired if (name == OVERALL) == overall for metric in paired[name]]
        gains = [_gains(metric, paired[name][metric]) for name, metric in family]
        p_values = sign_flip_p_values([_by_cluster(moved) for moved in gains])
        for (name, metric), moved, p_value in zip(family, gains, p_values, strict=True):
            findings.append(_finding(name, metric, paired[name][metric], moved, min(1.0, 2 * p_value), rule))
    return tuple(findings)


def _gains(metric: str, pairs: Pairs) -> _Gains:
    sign = -1 if lower_is_better(metric) else 1
    return [
        (question, sign * (after - before)) for question, before, after in zip(*pairs, strict=True) if after != before
    ]


def _by_cluster(gains: _Gains) -> dict[str, float]:
    sums: dict[str, float] = {}
    for question, gain in gains:
        sums[question.cluster] = sums.get(question.cluster, 0.0) + gain
    return {cluster: round(total, DIGITS) for cluster, total in sums.items()}


def _finding(name: str, metric: str, pairs: Pairs, gains: _Gains, p_value: float, rule: Rule) -> Finding:
    n = len(pairs.questions)
    before, after = math.fsum(pairs.before) / n, math.fsum(pairs.after) / n
    lost = tuple(question.id for question, gain in gains if gain < 0)
    won = tuple(question.id for question, gain in gains if gain > 0)
    total = math.fsum(gain for _, gain in gains)
    # Nine thirds are three questions, though each was rounded down.
    slack = len(gains) * 10.0**-DIGITS
    certain = metric in rule.certain and abs(total) >= CERTAIN_MOVE - slack
    # With few clusters the test can never speak, yet a system that gets nothing right any more is broken.
    collapsed = name == OVERALL and after == 0 and len(lost) >= FEWEST_CLUSTERS and p_value > FALSE_ALARMS
    if abs(total) <= rule.threshold(name, metric) * n + slack:
        verdict = PASS
    elif certain or collapsed or p_value <= FALSE_ALARMS:
        verdict = REGRESSION if total < 0 else IMPROVED
    else:
        verdict = INCONCLUSIVE if total < 0 else PASS
    tested = bool(gains) and not certain and not collapsed
    return Finding(name, metric, before, after, after - before, n, verdict, p_value if tested else None, lost, won)
