"""Deciding on one result: against its baseline, or by updating that."""

import os
from dataclasses import replace
from pathlib import Path

from pytest_memorybench.core.scored import DEFAULT, PASS_RATE, Result
from pytest_memorybench.gate.against_ref import against_ref
from pytest_memorybench.gate.assess import assess, without_baseline
from pytest_memorybench.gate.baseline import baseline_path, find_baseline, locked, write_baseline
from pytest_memorybench.gate.committed import baseline_at
from pytest_memorybench.gate.power import power_sentences
from pytest_memorybench.gate.settings import GateSettings, overriding
from pytest_memorybench.gate.stored import Baseline
from pytest_memorybench.gate.update import changes, obstacles, updated
from pytest_memorybench.gate.verdict import Decision, Verdict
from pytest_memorybench.scoring.metrics import metric_named
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.wording import count, listed


def baselines_of(dataset: str, provider: str, settings: GateSettings) -> tuple[Baseline | None, Baseline | None]:
    """The working tree's baseline, and that of --mb-baseline-ref."""
    path = baseline_path(settings.snapshot_dir, dataset, provider)
    return find_baseline(path, to_update=settings.update), _committed(path, settings)


def check_baseline(dataset: str, provider: str, settings: GateSettings) -> None:
    """Raise UsageError now for whatever would keep `decide` from reading or writing this baseline after the run."""
    path = baseline_path(settings.snapshot_dir, dataset, provider)
    baselines_of(dataset, provider, settings)
    if settings.update:
        folder = next(folder for folder in path.resolve().parents if folder.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise UsageError(f"Cannot write a baseline in {folder}. Check its permissions, and --mb-snapshot-dir.")
        with locked(path):
            pass


def decide(result: Result, settings: GateSettings) -> Decision:
    """Compare a result with its baseline, or under `settings.update` write the baseline."""
    if result.contamination:
        sound = replace(result, contamination=())
        findings = () if settings.update else decide(sound, replace(settings, accept_drop=False)).findings
        return replace(contaminated(result), findings=findings).adding(*["No baseline was written."] * settings.update)
    path = baseline_path(settings.snapshot_dir, result.dataset, result.provider)
    committed = _committed(path, settings)
    if result.status != "complete" or not result.questions:
        return _unfinished(result, committed is not None or path.exists(), settings)
    if settings.update:
        decision = _update(result, path, settings)
        if committed is None or decision.failed:
            return decision
        # Otherwise a pull request could pass by adding --update-snapshots to its own settings.
        gated = against_ref(result, committed, find_baseline(path), settings)
        return replace(gated if gated.failed else decision, messages=(*decision.messages, *gated.messages))
    working = find_baseline(path)
    if committed is not None:
        return against_ref(result, committed, working, settings)
    decision = against(result, working, settings)
    if settings.baseline_ref is not None and working is not None:
        new = f"The baseline is new: {settings.baseline_ref} has none, so the run was gated against the working tree's."
        return decision.adding(new)
    return decision


def contaminated(result: Result) -> Decision:
    rule = "Results from another history fail a run, whatever its baseline."
    return Decision.of(Verdict.CONTAMINATED, *result.contamination, rule)


def against(result: Result, baseline: Baseline | None, settings: GateSettings) -> Decision:
    """The verdict on a complete result, without touching a file."""
    if baseline is None:
        return without_baseline(result).decision(settings, settings.fail_on)
    found = assess(result, baseline, overriding(baseline.thresholds, settings.thresholds))
    return found.decision(settings, settings.fail_on)


def _committed(path: Path, settings: GateSettings) -> Baseline | None:
    return None if settings.baseline_ref is None else baseline_at(settings.baseline_ref, path)


def _unfinished(result: Result, has_baseline: bool, settings: GateSettings) -> Decision:
    reason = f": {result.reason.strip().rstrip('.')}." if result.reason else "."
    if result.status == "skipped":
        if not has_baseline:
            return Decision.of(Verdict.SKIPPED, f"{result.provider} was skipped{reason}")
        cause = f"{result.provider} has a baseline, but was skipped{reason}"
    else:
        cause = f"The run {'is incomplete' if result.status == 'incomplete' else 'measured nothing'}{reason}"
    effect = "No baseline was written." if settings.update else "Nothing was gated."
    return Decision.of(Verdict.INCOMPLETE, cause, effect)


def _update(result: Result, path: Path, settings: GateSettings) -> Decision:
    if not updated(result, None, settings).gated:
        return Decision.of(Verdict.INCOMPLETE, "The run measured no gated metric.", "No baseline was written.")
    with locked(path):
        old = find_baseline(path, to_update=True)
        if old and (changed := obstacles(result, old)):
            refusal = f"The baseline and this selection differ in {listed(changed)}, so the baseline was left as it is."
            return Decision.of(
                Verdict.INCOMPARABLE, refusal, "Update it from a run of all its questions, or delete it."
            )
        new = updated(result, old, settings)
        write_baseline(path, new)
    scope = f" from a selection of {len(result.questions):,}" if result.partial else ""
    messages = [f"Wrote the baseline {path}{scope}; it holds {count(len(new.questions))}."]
    if old is not None:
        messages += [*(changes(old, new) or ["Nothing changed."]), *_left_alone(result, new)]
    if result.replays_exactly:
        messages.append("A replay gave the same scores, so a history that gets these very replies is gated exactly.")
    elif result.replay_differs:
        why = result.replay_differs.rstrip(".")
        messages.append(f"The gate will allow for chance even under replay, since {why}.")
    if unmeasured := [metric for metric in result.chosen if metric not in (DEFAULT, *new.gated)]:
        messages.append(f"--mb-gate names {listed(unmeasured)}, which no question of this run has.")
    return Decision(Verdict.UPDATED, False, against(result, old, settings).findings, (*messages, *power_sentences(new)))


def _left_alone(result: Result, new: Baseline) -> list[str]:
    notes, ran = [], {question.id: question.metrics for question in result.questions}
    kept = {metric for q in new.questions if q.id in ran for metric in q.metrics if metric not in ran[q.id]}
    if result.sampled and not new.sampled:
        notes.append("The baseline's other questions were kept. To gate this sample alone, delete it and update again.")
    if result.answers is None and new.answers is not None:
        notes.append("This run has no answers, so the baseline's answers were left as they are.")
        kept -= new.answer_metrics
    if tests := sorted(metric.removeprefix(PASS_RATE) for metric in kept if metric_named(metric).stage == "test"):
        notes.append(
            f"Kept the earlier outcomes where these tests did not run: {listed(tests)}. "
            "If they are gone for good, delete the baseline and update again."
        )
    return notes
