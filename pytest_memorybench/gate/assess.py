"""One complete result against one baseline: what compares, what does not, and the verdict."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pytest_memorybench.core.scored import OVERALL, PASS_RATE, Result, Scored
from pytest_memorybench.core.wording import count, listed
from pytest_memorybench.gate.paired import CERTAIN_MOVE, FEWEST_CLUSTERS, Rule, judge, pair_up, rounded
from pytest_memorybench.gate.settings import GateSettings, threshold_for
from pytest_memorybench.gate.stored import Baseline
from pytest_memorybench.gate.verdict import (
    IMPROVED,
    INCOMPARABLE,
    INCONCLUSIVE,
    NO_BASELINE,
    PASS,
    REGRESSION,
    Finding,
    Verdict,
)
from pytest_memorybench.gate.wording import advice, differences, moves

PARTIAL = "partial"
_NOTE = "note"
_GRAVEST_FIRST = (INCOMPARABLE, REGRESSION, NO_BASELINE, INCONCLUSIVE, IMPROVED)
_ADVICE = {
    INCOMPARABLE: "If the change is meant, and the baseline is to follow it",
    REGRESSION: "If the drop is meant, and the baseline is to follow it",
    NO_BASELINE: "To record what is missing",
    IMPROVED: "To keep the gain as the new baseline",
}


@dataclass
class Assessment:
    """Everything that holds of a run, before the gravest of it becomes the verdict."""

    findings: tuple[Finding, ...] = ()
    # A condition (a verdict's name, `partial` or `note`), and the sentences that explain it.
    conditions: dict[str, list[str]] = field(default_factory=dict)

    def add(self, condition: str, sentence: str) -> None:
        self.conditions.setdefault(condition, []).append(sentence)

    def verdict(self, settings: GateSettings, fail_on: frozenset[str]) -> Verdict:
        name = next((name for name in _GRAVEST_FIRST if name in self.conditions), PASS)
        messages = [line for key in (*_GRAVEST_FIRST, PARTIAL, _NOTE) for line in self.conditions.get(key, ())]
        chosen = sorted(fail_on & self.conditions.keys())
        if chosen:
            messages.append(f"The run fails because of --mb-fail-on={','.join(chosen)}.")
        if name in _ADVICE:
            messages.append(advice(_ADVICE[name], settings))
        return Verdict(name, name in (INCOMPARABLE, REGRESSION) or bool(chosen), self.findings, tuple(messages))


def without_baseline(result: Result) -> Assessment:
    found = Assessment()
    found.add(NO_BASELINE, f"There is no baseline for {result.provider} on {result.dataset}, so nothing was gated.")
    if result.partial:
        found.add(PARTIAL, f"This run is a selection of {count(len(result.questions))}.")
    return found


def assess(result: Result, baseline: Baseline, thresholds: Mapping[str, float]) -> Assessment:
    found = Assessment()
    if changed := differences(baseline.retrieval, result.retrieval):
        found.add(INCOMPARABLE, f"The baseline and this run differ in {listed(changed)}, so scores do not compare.")
        return found
    of_answers = answer_metrics(result, baseline)
    metrics = list(dict.fromkeys((*result.gated, *baseline.gated)))
    if not _answers_compare(result, baseline, found):
        metrics = [metric for metric in metrics if metric not in of_answers]
    _check_questions(result, baseline, found)
    _check_metrics(result, baseline, metrics, found)

    def threshold(name: str, metric: str) -> float:
        return max(threshold_for(metric, thresholds), baseline.noise.get(name, {}).get(metric, 0.0))

    certain = set(metrics) - of_answers if result.deterministic and baseline.deterministic else set()
    if result.deterministic != baseline.deterministic:
        side = "this run" if result.deterministic else "the baseline"
        found.add(_NOTE, f"Only {side} comes from a deterministic provider, so the gate allows for chance.")
    found.findings = judge(pair_up(baseline.questions, result.questions, metrics), Rule(threshold, certain))
    _explain_findings(result.questions, certain, found)
    if not found.findings and not found.conditions.keys() & {INCOMPARABLE, NO_BASELINE}:
        found.add(NO_BASELINE, "The baseline holds none of the values that this run measured, so nothing was gated.")
    return found


def answer_metrics(result: Result, baseline: Baseline) -> frozenset[str]:
    """Of a metric that it measured, the run knows best: a test may have stopped using answers."""
    measured = {metric for question in result.questions for metric in question.metrics}
    return result.answer_metrics | (baseline.answer_metrics - measured)


def _answers_compare(result: Result, baseline: Baseline, found: Assessment) -> bool:
    if result.answers is None:
        unchecked = "; the baseline's answers were not checked" if baseline.answers is not None else ""
        found.add(_NOTE, f"This run has no answers, so it is gated on retrieval alone{unchecked}.")
    elif baseline.answers is None:
        if any(rounded(question.metrics, result.answer_metrics) for question in result.questions):
            found.add(NO_BASELINE, "The baseline has no answers, so this run is gated on retrieval alone.")
    elif changed := differences(baseline.answers, result.answers):
        found.add(INCOMPARABLE, f"The baseline and this run differ in {listed(changed)}, so answers do not compare.")
    else:
        return True
    return False


def _check_questions(result: Result, baseline: Baseline, found: Assessment) -> None:
    known, ran = {question.id for question in baseline.questions}, {question.id for question in result.questions}
    if unknown := sorted(ran - known):
        found.add(NO_BASELINE, f"The baseline lacks {count(len(unknown))} of this run, not gated: {listed(unknown)}.")
    if result.partial or known - ran:
        found.add(
            PARTIAL, f"This run is a selection, compared on {len(known & ran):,} of the baseline's {count(len(known))}."
        )


def _check_metrics(result: Result, baseline: Baseline, metrics: Sequence[str], found: Assessment) -> None:
    old = {question.id: question.metrics for question in baseline.questions}
    new = {question.id: question.metrics for question in result.questions if question.id in old}
    for metric in metrics:
        had = {key for key in new if metric in old[key]}
        has = {key for key, values in new.items() if metric in values and math.isfinite(values[metric])}
        gone, fresh = sorted(had - has), sorted(has - had)
        if gone and metric.startswith(PASS_RATE):
            test = metric.removeprefix(PASS_RATE)
            found.add(
                PARTIAL, f"The test {test} did not run on {count(len(gone))} for which the baseline has its outcome."
            )
        elif gone:
            where = f" for {count(len(gone))}: {listed(gone)}" if has else ""
            found.add(INCOMPARABLE, f"The baseline has {metric}, which is no longer available{where}.")
        if fresh and metric not in baseline.gated:
            found.add(_NOTE, f"The metric {metric} is new, and is gated once the baseline is updated.")
        elif fresh:
            condition = NO_BASELINE if metric in result.answer_metrics else _NOTE
            found.add(condition, f"The baseline lacks {metric} for {count(len(fresh))}, not gated: {listed(fresh)}.")


def _explain_findings(questions: Sequence[Scored], certain: set[str], found: Assessment) -> None:
    overall = [finding for finding in found.findings if finding.slice == OVERALL]
    for findings, verdict, lead in (
        (found.findings, REGRESSION, "Regression"),
        ([f for f in overall if f.metric not in certain], INCONCLUSIVE, "Chance could explain this"),
        ([f for f in overall if f.metric in certain], INCONCLUSIVE, f"Under {CERTAIN_MOVE} questions' worth"),
        (found.findings, IMPROVED, "Improved"),
    ):
        for sentence in moves(findings, verdict, lead):
            found.add(verdict, sentence)
    clusters = len({question.cluster for question in questions if question.in_overall})
    if INCONCLUSIVE in found.conditions and not certain and clusters < FEWEST_CLUSTERS:
        found.add(
            _NOTE,
            f"These questions form {count(clusters, 'cluster')}, and telling a fall from chance takes "
            f"{FEWEST_CLUSTERS}. Run more of them, or use --mb-fail-on=inconclusive.",
        )
