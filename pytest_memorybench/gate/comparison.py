"""Two results side by side, paired by question and judged by the gate's rule."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pytest_memorybench.core.scored import OVERALL, Result
from pytest_memorybench.gate.paired import CERTAIN_MOVE, DIGITS, FEWEST_CLUSTERS, Pairs, Rule, judge, pair_up
from pytest_memorybench.gate.settings import threshold_for
from pytest_memorybench.gate.verdict import Finding
from pytest_memorybench.gate.wording import differences
from pytest_memorybench.scoring.aggregate import Score, is_count, score_of
from pytest_memorybench.scoring.statistics import Z_95, group_numbers, grouped_mean

# The normal's 80% point: a detectable change is one that four comparisons in five would show.
_Z_POWER = 0.841621


@dataclass(frozen=True)
class Difference:
    """One metric in one slice, over the questions that have it on both sides. `delta` is b less a."""

    slice: str
    metric: str
    a: Score
    b: Score
    delta: float
    # A 95% interval for this difference alone, by the gate's clusters; None with only one.
    low: float | None
    high: float | None
    # As the gate would say with `a` as the baseline; see `Finding`.
    verdict: str
    p_value: float | None
    # A category's part of the overall `delta`: these add up to it. None outside the categories that count there.
    contribution: float | None
    # The same as a share of the overall `delta`: negative where it pulls the other way, None where there is no gap.
    share: float | None
    lost: tuple[str, ...]
    won: tuple[str, ...]
    # About the smallest change that would be shown, were it the only score tested; None if no change could be.
    detectable: float | None


@dataclass(frozen=True)
class Comparison:
    differences: tuple[Difference, ...]
    # Ids of the questions that one side alone has; they count nowhere.
    only_in_a: tuple[str, ...]
    only_in_b: tuple[str, ...]

    def get(self, name: str, metric: str) -> Difference | None:
        return next((row for row in self.differences if (row.slice, row.metric) == (name, metric)), None)


def why_incomparable(a: Result, b: Result) -> list[str]:
    """A sentence for each reason not to compare the two. One side's lack of answers is none: retrieval compares."""
    reasons = [
        f"{result.provider} on {result.dataset} is {result.status}." for result in (a, b) if result.status != "complete"
    ]
    changed = differences(a.retrieval, b.retrieval)
    if a.answers is not None and b.answers is not None:
        changed += differences(a.answers, b.answers)
    reasons += [f"They differ in {part}." for part in dict.fromkeys(changed)]
    if {question.id for question in a.questions}.isdisjoint(question.id for question in b.questions):
        reasons.append("They have no question in common.")
    return reasons


def compare(
    a: Result,
    b: Result,
    metrics: Sequence[str] | None = None,
    *,
    thresholds: Mapping[str, float] | None = None,
    same_system: bool | None = None,
) -> Comparison:
    """Compare whatever is given: ask `why_incomparable` first. `metrics` defaults to those that either side gates.

    `same_system` (by default: the providers' names are equal) asks "did it change?", where a deterministic provider
    needs no test. Otherwise the question is "which is better?", and the choice of questions is itself chance.
    """
    names = list(dict.fromkeys((*b.gated, *a.gated) if metrics is None else metrics))
    same = a.provider == b.provider if same_system is None else same_system
    # Only of the gated metrics is it known whether they rest on answers.
    of_retrieval = {*a.gated, *b.gated} - a.answer_metrics - b.answer_metrics
    certain = of_retrieval if same and a.deterministic and b.deterministic else set()

    def threshold(name: str, metric: str) -> float:
        return max(threshold_for(metric, thresholds or {}), a.noise.get(name, {}).get(metric, 0.0))

    rule, paired = Rule(threshold, certain), pair_up(a.questions, b.questions, names)
    rows = []
    for finding in judge(paired, rule):
        pairs = paired[finding.slice][finding.metric]
        rows.append(_with_share(_difference(finding, pairs, rule), pairs, paired[OVERALL].get(finding.metric)))
    in_a, in_b = {question.id for question in a.questions}, {question.id for question in b.questions}
    return Comparison(tuple(rows), tuple(sorted(in_a - in_b)), tuple(sorted(in_b - in_a)))


def _difference(finding: Finding, pairs: Pairs, rule: Rule) -> Difference:
    import numpy as np

    metric = finding.metric
    before, after = np.array(pairs.before), np.array(pairs.after)
    histories = group_numbers([question.history for question in pairs.questions])
    clusters = [question.cluster for question in pairs.questions]
    margin = grouped_mean(after - before, group_numbers(clusters)).margin
    bounded = not is_count(metric) and min(before.min(), after.min()) >= 0 and max(before.max(), after.max()) <= 1
    limit, low, high = 1.0 if bounded else math.inf, None, None
    if margin is not None:
        # No spread among n questions does not show that none would differ: up to 3 in n might.
        reach = margin if margin > 1e-12 or not bounded else 3 / finding.n
        low, high = max(finding.delta - reach, -limit), min(finding.delta + reach, limit)
    detectable = _detectable(margin, Counter(clusters), metric in rule.certain, bounded)
    if detectable is not None:
        detectable = max(detectable, rule.threshold(finding.slice, metric))
    return Difference(
        slice=finding.slice,
        metric=metric,
        a=score_of(metric, before, histories),
        b=score_of(metric, after, histories),
        delta=finding.delta,
        low=low,
        high=high,
        verdict=finding.verdict,
        p_value=finding.p_value,
        contribution=None,
        share=None,
        lost=finding.lost,
        won=finding.won,
        detectable=detectable if detectable is not None and detectable <= limit else None,
    )


def _detectable(margin: float | None, clusters: Counter[str], certain: bool, bounded: bool) -> float | None:
    n = clusters.total()
    if certain:
        return CERTAIN_MOVE / n
    if margin is None or len(clusters) < FEWEST_CLUSTERS:
        return None
    # However well the two agree, the test needs a question to move in each of several clusters.
    return max(margin * (1 + _Z_POWER / Z_95), FEWEST_CLUSTERS / n if bounded else 0.0)


def _with_share(row: Difference, pairs: Pairs, overall: Pairs | None) -> Difference:
    counted = [after - before for question, before, after in zip(*pairs, strict=True) if question.in_overall]
    if row.slice == OVERALL or overall is None or not counted:
        return row
    part, gap, n = math.fsum(counted), math.fsum(overall.after) - math.fsum(overall.before), len(overall.questions)
    # Thirds that cancel leave a remainder from rounding, which is no gap to share out.
    return replace(row, contribution=part / n, share=part / gap if abs(gap) > n * 10.0**-DIGITS else None)
