"""Gating against a commit's baseline, so that a change cannot pass by lowering its own."""

from collections.abc import Mapping
from dataclasses import replace

from pytest_memorybench.core.scored import Result
from pytest_memorybench.gate.assess import Assessment, assess
from pytest_memorybench.gate.settings import GateSettings, overriding, stricter
from pytest_memorybench.gate.stored import Baseline
from pytest_memorybench.gate.update import changed_thresholds, changes
from pytest_memorybench.gate.verdict import INCOMPARABLE, INCONCLUSIVE, NO_BASELINE, REGRESSION, Verdict


def against_ref(result: Result, committed: Baseline, working: Baseline | None, settings: GateSettings) -> Verdict:
    ref = settings.baseline_ref
    chosen = overriding((working or committed).thresholds, settings.thresholds)
    thresholds = stricter(committed.thresholds, chosen)
    notes = [*_working_tree(committed, working), *_loosened(result, committed, chosen, settings)]
    found = assess(
        replace(result, deterministic=result.deterministic or committed.deterministic), committed, thresholds
    )
    own = assess(result, working, thresholds) if working and working != committed else None
    if own and NO_BASELINE in found.conditions and not found.conditions.keys() & {INCOMPARABLE, REGRESSION}:
        # Adding to a baseline loosens nothing, and so needs nobody's consent.
        _fill_gaps(found, own)
        notes.append(f"What the baseline of {ref} lacks was gated against the working tree's.")
    verdict = found.verdict(settings, committed.fail_on | settings.fail_on)

    if verdict.failed and settings.accept_drop:
        refusal = _why_not_accepted(result, found, own, settings)
        if own and not refusal:
            passed = own.verdict(settings, settings.fail_on)
            accepted = f"Accepted: the run fails against {ref}, and passes against the working tree's updated baseline."
            drops = (*found.conditions.get(INCOMPARABLE, ()), *found.conditions.get(REGRESSION, ()))
            return replace(passed, messages=(accepted, *drops, *notes, *passed.messages))
        notes.append(f"A drop is accepted only if the run passes against the working tree's baseline, and {refusal}.")
    elif verdict.verdict in (REGRESSION, INCOMPARABLE):
        notes.append("An intended drop needs both the updated baseline and --mb-accept-drop, which a label sets in CI.")
    return replace(verdict, messages=(*verdict.messages, f"Gated against the baseline of {ref}.", *notes))


def _fill_gaps(found: Assessment, own: Assessment) -> None:
    del found.conditions[NO_BASELINE]
    for condition in own.conditions.keys() & {INCOMPARABLE, REGRESSION, NO_BASELINE, INCONCLUSIVE}:
        found.conditions.setdefault(condition, own.conditions[condition])
    rows = {(finding.slice, finding.metric): finding for finding in found.findings}
    for finding in own.findings:
        if (finding.slice, finding.metric) not in rows or finding.verdict == REGRESSION:
            rows[finding.slice, finding.metric] = finding
    found.findings = tuple(rows.values())


def _why_not_accepted(result: Result, found: Assessment, own: Assessment | None, settings: GateSettings) -> str | None:
    if own is None:
        return "it has not been updated"
    verdict = own.verdict(settings, settings.fail_on)
    if verdict.failed or verdict.verdict == NO_BASELINE:
        return f"against it the verdict is {verdict.verdict}" + (", which fails" if verdict.failed else "")
    compared = {(finding.slice, finding.metric): finding.n for finding in own.findings}
    for finding in found.findings:
        if finding.metric in result.gated and compared.get((finding.slice, finding.metric), 0) < finding.n:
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
