"""Gating against a commit's baseline, so that a change cannot pass by lowering its own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pytest_memorybench.core.scored import Result
from pytest_memorybench.gate.assess import PARTIAL, Assessment, assess
from pytest_memorybench.gate.comparison import Comparison
from pytest_memorybench.gate.rule import Rule, assess_changes
from pytest_memorybench.gate.settings import GateSettings, overriding, stricter
from pytest_memorybench.gate.stored import Baseline
from pytest_memorybench.gate.update import changed_thresholds, changes
from pytest_memorybench.gate.verdict import Decision, Finding, Verdict
from pytest_memorybench.scoring.metrics import metric_named
from pytest_memorybench.support.wording import listed

_ACCEPTABLE = (Verdict.INCOMPARABLE, Verdict.REGRESSION, PARTIAL)


def against_ref(result: Result, committed: Baseline, working: Baseline | None, settings: GateSettings) -> Decision:
    ref = settings.baseline_ref
    chosen = overriding((working or committed).thresholds, settings.thresholds)
    thresholds = stricter(committed.thresholds, chosen)
    notes = [*_working_tree(committed, working), *_loosened(result, committed, chosen, settings)]
    # Whatever the ref gates stays gated, whatever this run chooses.
    held = replace(
        result,
        gated=tuple(dict.fromkeys((*result.gated, *committed.gated))),
        secondary=committed.secondary | (result.secondary - set(committed.gated)),
        deterministic=result.deterministic or committed.deterministic,
    )
    found = assess(held, committed, thresholds)
    if dropped := _dropped_metrics(result, committed, working):
        found.add_loosening(f"This change stops gating {listed(dropped)}, which the baseline of {ref} gates.")
    own = assess(result, working, thresholds) if working and working != committed else None
    if (
        own
        and Verdict.NO_BASELINE in found.conditions
        and not found.conditions.keys() & {Verdict.INCOMPARABLE, Verdict.REGRESSION}
    ):
        # Adding to a baseline loosens nothing, and so needs nobody's consent.
        _fill_gaps(found, own)
        notes.append(f"What the baseline of {ref} lacks was gated against the working tree's.")
    decision = found.decision(settings, committed.fail_on | settings.fail_on)

    if decision.failed and settings.accept_drop:
        refusal = _why_not_accepted(result, found, own, settings)
        if own and not refusal:
            passed = own.decision(settings, settings.fail_on)
            accepted = f"Accepted: the run fails against {ref}, and passes against the working tree's updated baseline."
            drops = [line for key in _ACCEPTABLE for line in found.conditions.get(key, ())]
            findings = _as_accepted(result, committed, found.findings)
            return replace(passed, findings=findings, messages=(accepted, *drops, *notes, *passed.messages))
        notes.append(f"A drop is accepted only if the run passes against the working tree's baseline, and {refusal}.")
    elif decision.verdict in (Verdict.REGRESSION, Verdict.INCOMPARABLE):
        notes.append("An intended drop needs both the updated baseline and --mb-accept-drop, which a label sets in CI.")
    return decision.adding(f"Gated against the baseline of {ref}.", *notes)


def _dropped_metrics(result: Result, committed: Baseline, working: Baseline | None) -> list[str]:
    """The ref's metrics that this run measured, and that its --mb-gate or the working tree's baseline leaves out."""
    measured = {metric for question in result.questions for metric in question.metrics}
    kept = set(result.gated) & set((working or committed).gated)
    return [metric for metric in committed.gated if metric in measured and metric not in kept]


def _as_accepted(result: Result, committed: Baseline, findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """The findings against the ref, so that its scores stay in view. Where nothing compares, ids alone pair them."""
    drops = {Verdict.REGRESSION} if findings else {Verdict.REGRESSION, Verdict.INCONCLUSIVE}
    findings = findings or assess_changes(Comparison(committed.questions, result.questions, committed.gated), Rule())
    return tuple(replace(each, verdict=Verdict.ACCEPTED) if each.verdict in drops else each for each in findings)


def _fill_gaps(found: Assessment, own: Assessment) -> None:
    del found.conditions[Verdict.NO_BASELINE]
    for condition in own.conditions.keys() & {
        Verdict.INCOMPARABLE,
        Verdict.REGRESSION,
        Verdict.NO_BASELINE,
        Verdict.INCONCLUSIVE,
    }:
        found.conditions.setdefault(condition, own.conditions[condition])
    rows = {(finding.slice, finding.metric): finding for finding in found.findings}
    for finding in own.findings:
        if (finding.slice, finding.metric) not in rows or finding.verdict == Verdict.REGRESSION:
            rows[finding.slice, finding.metric] = finding
    found.findings = tuple(rows.values())


def _why_not_accepted(result: Result, found: Assessment, own: Assessment | None, settings: GateSettings) -> str | None:
    if own is None:
        return "it has not been updated"
    decision = own.decision(settings, settings.fail_on)
    if decision.failed or decision.verdict == Verdict.NO_BASELINE:
        return f"against it the verdict is {decision.verdict}" + (", which fails" if decision.failed else "")
    compared = {(finding.slice, finding.metric): finding.n for finding in own.findings}
    for finding in found.findings:
        needed = finding.metric in result.gated and not metric_named(finding.metric).conditional
        if needed and compared.get((finding.slice, finding.metric), 0) < finding.n:
            return f"it lacks values of {finding.metric}"
    return None


def _loosened(result: Result, committed: Baseline, chosen: Mapping[str, float], settings: GateSettings) -> list[str]:
    ref, notes = settings.baseline_ref, []
    if changed := changed_thresholds(committed.thresholds, chosen):
        notes.append(f"This run changes the noise threshold of {ref} ({', '.join(changed)}); the stricter applies.")
    if dropped := sorted(committed.fail_on - settings.fail_on):
        notes.append(f"The baseline of {ref} also fails on {','.join(dropped)}, which therefore applies.")
    if committed.deterministic and not result.deterministic:
        notes.append(f"The provider is no longer deterministic, but is held to the stricter rule of {ref}.")
    return notes


def _working_tree(committed: Baseline, working: Baseline | None) -> list[str]:
    if working is None:
        return ["The working tree deletes this baseline."]
    changed = changes(committed, working)
    return ["The working tree changes this baseline.", *changed] if changed else []
