"""Losses that chance never excuses: a `must_hold` scenario, a `never` text that comes back, nearly all scenarios."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_memorybench.core.scored import MUST_HOLD, OVERALL, SCENARIO_RATE, Result
from pytest_memorybench.gate.comparison import DIGITS, Comparison
from pytest_memorybench.gate.rule import CERTAIN_MOVE, Rule, fall_of
from pytest_memorybench.gate.verdict import Finding, Verdict
from pytest_memorybench.support.wording import count, listed

_NEVER = "never_hit"


def with_what_must_hold(
    findings: Sequence[Finding], comparison: Comparison, baseline: Result, result: Result, rule: Rule
) -> tuple[tuple[Finding, ...], list[str]]:
    """Make each fall that includes such a loss a regression. Also return a sentence for each kind of loss.

    The sentences decide the verdict: where other questions gained as much, no score has fallen.
    """
    # The baseline's mark counts too, so that a change cannot free a scenario and lose it at once.
    marked = _marked(baseline) | _marked(result)
    scenarios = [key for key in _spoiled(comparison, SCENARIO_RATE, 1) if key in marked]
    leaks = _spoiled(comparison, _NEVER, 0)
    # Its threshold is 0 unless the user has set one for this very metric.
    if (asked := comparison.overall(_NEVER)) and len(leaks) <= rule.set_threshold(_NEVER) * len(asked.questions):
        leaks = []
    sentences = []
    if scenarios:
        sentences.append(f"Lost {count(len(scenarios), 'scenario')} that must hold: {listed(scenarios)}.")
    if leaks:
        sentences.append(f"A text that must never come back now does, for {count(len(leaks))}: {listed(leaks)}.")
    broken = {SCENARIO_RATE: set(scenarios), _NEVER: set(leaks)}
    return tuple(
        replace(each, verdict=Verdict.REGRESSION, p_value=None)
        if _nearly_all_lost(each, rule)
        or (fall_of(each) > 0 and broken.get(each.metric, set()).intersection(each.lost))
        else each
        for each in findings
    ), sentences


def no_longer_held(baseline: Result, result: Result) -> list[str]:
    """The scenarios that must hold in the baseline, and that ran without the mark."""
    return sorted((_marked(baseline) & {question.id for question in result.questions}) - _marked(result))


def _marked(result: Result) -> set[str]:
    return {each.id for each in result.questions if MUST_HOLD in each.tags and SCENARIO_RATE in each.metrics}


def _spoiled(comparison: Comparison, metric: str, perfect: float) -> list[str]:
    """The questions that were perfect in every repeat of the baseline, and no longer are."""
    # A question that is left out of the overall score is still in its category.
    cells = (pairs for (_, name), pairs in comparison.pairs.items() if name == metric)
    return sorted({q.id for pairs in cells for q, was, now in zip(*pairs, strict=True) if was == perfect != now})


def _nearly_all_lost(finding: Finding, rule: Rule) -> bool:
    """Whether three quarters of the passing scenarios, and at least three, were lost.

    A project has too few for a significance test. Scenarios that each pass by the toss of a coin fall this far in
    under 5% of runs, however many they are.
    """
    if (finding.slice, finding.metric) != (OVERALL, SCENARIO_RATE):
        return False
    fall, slack = -finding.delta, 10.0**-DIGITS
    least = max(0.75 * finding.baseline, CERTAIN_MOVE / finding.n)
    return fall >= least - slack and fall > rule.threshold(OVERALL, SCENARIO_RATE) + slack
