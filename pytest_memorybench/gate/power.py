"""The smallest drop that a baseline can detect."""

import math
import statistics
from collections.abc import Iterator

from pytest_memorybench.core.scored import MUST_HOLD, OVERALL, Result
from pytest_memorybench.gate.rule import CERTAIN_MOVE, CLEAR_FALL, COLLAPSE_QUESTIONS, FEWEST_CLUSTERS, Rule
from pytest_memorybench.scoring.metrics import metric_named
from pytest_memorybench.support.wording import count

# The share of questions taken to differ between two runs of one system that is not deterministic.
DIFFERING = 0.05
# The normal distribution's 80% point, for a power of 80%.
Z_POWER = 0.841621
# About where the largest of the overall scores' statistics passes its half of the false-alarm budget.
_Z_ALARM = 2.1
# A gate that lets a larger drop through says little.
_USEFUL = 0.1


def detectable_drop(baseline: Result, metric: str) -> float | None:
    """The smallest drop in an overall score that is detected with 80% power. None if even a total loss is not."""
    counted = [question for question in baseline.questions if question.in_overall and metric in question.metrics]
    n, worth = len(counted), math.fsum(question.metrics[metric] for question in counted)
    worth = n - worth if metric_named(metric).lower_is_better else worth
    certain = _is_certain(baseline, metric)
    needed = CERTAIN_MOVE if certain else _significant_loss(n, len({question.cluster for question in counted}))
    needed = min(needed, max(CLEAR_FALL * n, COLLAPSE_QUESTIONS))
    needed = max(needed, Rule(baseline.thresholds, baseline.noise).threshold(OVERALL, metric) * n)
    collapse = min(max(worth / 2, COLLAPSE_QUESTIONS), max(worth, FEWEST_CLUSTERS))
    needed = min(needed, max(collapse, Rule(baseline.thresholds).threshold(OVERALL, metric) * n))
    return needed / n if needed <= worth else None


def _is_certain(baseline: Result, metric: str) -> bool:
    is_steady = baseline.deterministic or baseline.varies is False or bool(baseline.replies)
    return is_steady and metric not in baseline.answer_metrics


def _significant_loss(n: int, clusters: int) -> float:
    """How many questions must be lost, spread over the clusters, for the sign-flip test to show it."""
    chance = DIFFERING * n
    losses = range(FEWEST_CLUSTERS, n + 1) if clusters >= FEWEST_CLUSTERS else ()
    shown = (
        lost
        for lost in losses
        if lost - Z_POWER * math.sqrt(chance) >= _Z_ALARM * math.sqrt(chance + lost + lost**2 / clusters)
    )
    return next(shown, math.inf)


def power_sentences(baseline: Result) -> Iterator[str]:
    """Say how small a drop the baseline can detect, in the leading metric and in accuracy."""
    counted = [question for question in baseline.questions if question.in_overall]
    if counted and all(MUST_HOLD in question.tags for question in counted):
        yield "Each of these must hold, so one that is lost is a regression."
        return
    measured = {metric for question in counted for metric in question.metrics}
    shares = [metric for metric in baseline.gated if metric in measured and not metric_named(metric).is_amount]
    for metric in dict.fromkeys([*shares[:1], *({"accuracy"} & measured)]):
        values = [question.metrics[metric] for question in counted if metric in question.metrics]
        drop, score = detectable_drop(baseline, metric), f"{metric} ({statistics.fmean(values):.3f})"
        certain = _is_certain(baseline, metric)
        if drop is not None:
            replayed = (
                ", while the model's replies are replayed" if baseline.replies and not baseline.deterministic else ""
            )
            assumed = replayed if certain else f", if {DIFFERING:.0%} of the questions differ by chance"
            yield f"The smallest drop that it can detect in {score} is about {drop:.3f}{assumed}."
        if drop is None or drop > _USEFUL:
            clusters = len({question.cluster for question in counted if metric in question.metrics})
            data = count(len(values)) + ("" if certain else f" in {count(clusters, 'cluster')}")
            missed = f"detects no drop in {score}" if drop is None else f"misses all but large drops in {metric}"
            fix = "Add questions" if certain else "Add questions about more sessions"
            yield f"Warning: with {data}, this baseline {missed}. {fix}, or use --mb-fail-on=inconclusive."
