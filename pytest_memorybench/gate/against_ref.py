"""Gating against a commit's baseline, so that a change cannot pass by lowering its own."""

from dataclasses import replace

from pytest_memorybench.core.scored import Result
from pytest_memorybench.gate.assess import assess
from pytest_memorybench.gate.settings import GateSettings, overriding, stricter
from pytest_memorybench.gate.stored import Baseline
from pytest_memorybench.gate.update import changed_thresholds, changes
from pytest_memorybench.gate.verdict import INCOMPARABLE, NO_BASELINE, REGRESSION, Verdict


def against_ref(result: Result, committed: Baseline, working: Baseline | None, settings: GateSettings) -> Verdict:
    ref = settings.baseline_ref
    own_thresholds = overriding((working or committed).thresholds, settings.thresholds)
    thresholds = stricter(committed.thresholds, own_thresholds)
    fail_on = committed.fail_on | settings.fail_on
    notes = [f"Gated against the baseline of {ref}.", *_working_tree(committed, working)]
    if changed := changed_thresholds(committed.thresholds, own_thresholds):
        notes.append(f"This run changes the noise threshold of {ref} ({', '.join(changed)}); the stricter applies.")
    if dropped := sorted(committed.fail_on - settings.fail_on):
        notes.append(f"The baseline of {ref} also fails on {','.join(dropped)}, which therefore applies.")

    found = assess(result, committed, thresholds)
    own = assess(result, working, thresholds) if working and working != committed else None
    if own and NO_BASELINE in found.conditions and not own.conditions.keys() & {NO_BASELINE, INCOMPARABLE, REGRESSION}:
        # Adding to a baseline loosens nothing, and so needs nobody's consent.
        del found.conditions[NO_BASELINE]
        notes.append(f"What the baseline of {ref} lacks was gated against the working tree's.")
    verdict = found.verdict(settings, fail_on)
    own_verdict = own.verdict(settings, fail_on) if own else None

    if verdict.failed and settings.accept_drop:
        if own_verdict and not own_verdict.failed and own_verdict.verdict != NO_BASELINE:
            accepted = f"Accepted: the run fails against {ref}, and passes against the working tree's updated baseline."
            drops = (*found.conditions.get(INCOMPARABLE, ()), *found.conditions.get(REGRESSION, ()))
            return replace(own_verdict, messages=(accepted, *drops, *notes[1:], *own_verdict.messages))
        why = f"against it the verdict is {own_verdict.verdict}" if own_verdict else "it has not been updated"
        notes.append(f"A drop is accepted only if the run passes against the working tree's baseline, and {why}.")
    elif verdict.verdict in (REGRESSION, INCOMPARABLE):
        notes.append("An intended drop needs both the updated baseline and --mb-accept-drop, which a label sets in CI.")
    return replace(verdict, messages=(*verdict.messages, *notes))


def _working_tree(committed: Baseline, working: Baseline | None) -> list[str]:
    if working is None:
        return ["The working tree deletes this baseline."]
    changed = changes(committed, working)
    return ["The working tree changes this baseline.", *changed] if changed else []
