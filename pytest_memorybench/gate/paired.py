"""The gate's rule: pair two sets of questions, and judge each metric's move in each slice."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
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


class Pair(NamedTuple):
    question: Scored
    before: float
    after: float


@dataclass(frozen=True)
class Rule:
    # From a slice and a metric to the largest move that is ignored.
    threshold: Callable[[str, str], float]
    # The metrics in which nothing is chance.
    certain: Collection[str] = ()


def rounded(metrics: Mapping[str, float], names: Iterable[str]) -> dict[str, float]:
    """Values as a baseline stores them. Both sides of a comparison pass through here, so rounding moves nothing."""
    return {
        name: value + 0.0 if value % 1 == 0 else round(float(value), DIGITS)
        for name in names
        if math.isfinite(value := metrics.get(name, math.nan))
    }


def pair_up(
    before: Sequence[Scored], after: Sequence[Scored], metrics: Sequence[str]
) -> dict[str, dict[str, list[Pair]]]:
    """By slice, then metric, the questions that have a value on both sides, in the order of their ids."""
    old = {question.id: rounded(question.metrics, metrics) for question in before}
    shared = sorted((question for question in after if question.id in old), key=lambda question: question.id)
    by_id = {
        q.id: {name: Pair(q, old[q.id][name], value) for name, value in rounded(q.metrics, old[q.id]).items()}
        for q in shared
    }
    paired = {}
    for name, members in slices(shared, tags=False).items():
        rows = [by_id[question.id] for question in members]
        columns = {metric: [row[metric] for row in rows if metric in row] for metric in metrics}
        paired[name] = {metric: pairs for metric, pairs in columns.items() if pairs}
    return paired


def judge(paired: Mapping[str, Mapping[str, Sequence[Pair]]], rule: Rule) -> tuple[Finding, ...]:
    """The overall scores are tested together on half of the false-alarm budget, and all others on the rest."""
    cells = [(name, metric, pairs) for name, columns in paired.items() for metric, pairs in columns.items()]
    findings: list[Finding] = []
    for family in ([cell for cell in cells if cell[0] == OVERALL], [cell for cell in cells if cell[0] != OVERALL]):
        p_values = sign_flip_p_values([_gains_by_cluster(metric, pairs) for _, metric, pairs in family])
        findings += (_finding(*cell, min(1.0, 2 * p), rule) for cell, p in zip(family, p_values, strict=True))
    return tuple(findings)


def _gains(metric: str, pairs: Sequence[Pair]) -> list[tuple[Scored, float]]:
    sign = -1 if lower_is_better(metric) else 1
    return [(question, sign * (after - before)) for question, before, after in pairs if after != before]


def _gains_by_cluster(metric: str, pairs: Sequence[Pair]) -> dict[str, float]:
    sums: dict[str, float] = {}
    for question, gain in _gains(metric, pairs):
        sums[question.cluster] = sums.get(question.cluster, 0.0) + gain
    return {cluster: round(total, DIGITS) for cluster, total in sums.items()}


def _finding(name: str, metric: str, pairs: Sequence[Pair], p_value: float, rule: Rule) -> Finding:
    n, gains = len(pairs), _gains(metric, pairs)
    before, after = math.fsum(pair.before for pair in pairs) / n, math.fsum(pair.after for pair in pairs) / n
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
