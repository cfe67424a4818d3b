"""The gate's two entry points: a check before the run, and the decision after it."""

import os
from dataclasses import replace
from pathlib import Path

from pytest_memorybench.core.errors import UsageError
from pytest_memorybench.core.scored import PASS_RATE, Result
from pytest_memorybench.core.wording import count, listed
from pytest_memorybench.gate.against_ref import against_ref
from pytest_memorybench.gate.assess import assess, without_baseline
from pytest_memorybench.gate.baseline import Baseline, baseline_path, find_baseline, locked, write_baseline
from pytest_memorybench.gate.committed import baseline_at
from pytest_memorybench.gate.settings import GateSettings, overriding
from pytest_memorybench.gate.update import changes, obstacles, updated
from pytest_memorybench.gate.verdict import INCOMPARABLE, INCOMPLETE, SKIPPED, UPDATED, Verdict


def check_baseline(dataset: str, provider: str, settings: GateSettings) -> None:
    """Raise UsageError now for whatever would keep `decide` from reading or writing this baseline after the run."""
    path = baseline_path(settings.snapshot_dir, dataset, provider)
    find_baseline(path, to_update=settings.update)
    _committed(path, settings)
    if settings.update:
        folder = next(folder for folder in path.resolve().parents if folder.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise UsageError(f"Cannot write a baseline in {folder}. Check its permissions, and --mb-snapshot-dir.")
        with locked(path):
            pass


def decide(result: Result, settings: GateSettings) -> Verdict:
    """Compare a result with its baseline, or under `settings.update` write the baseline."""
    path = baseline_path(settings.snapshot_dir, result.dataset, result.provider)
    committed = _committed(path, settings)
    if result.status != "complete" or not result.questions:
        return _unfinished(result, committed is not None or path.exists(), settings)
    if settings.update:
        verdict = _update(result, path, settings)
        if committed is None or verdict.failed:
            return verdict
        # Otherwise a pull request could pass by adding --update-snapshots to its own settings.
        gated = against_ref(result, committed, find_baseline(path), settings)
        return replace(gated if gated.failed else verdict, messages=(*verdict.messages, *gated.messages))
    working = find_baseline(path)
    if committed is not None:
        return against_ref(result, committed, working, settings)
    verdict = against(result, working, settings)
    if settings.baseline_ref is not None and working is not None:
        new = f"The baseline is new: {settings.baseline_ref} has none, so the run was gated against the working tree's."
        return replace(verdict, messages=(*verdict.messages, new))
    return verdict


def against(result: Result, baseline: Baseline | None, settings: GateSettings) -> Verdict:
    """The verdict on a complete result, without touching a file."""
    if baseline is None:
        return without_baseline(result).verdict(settings, settings.fail_on)
    found = assess(result, baseline, overriding(baseline.thresholds, settings.thresholds))
    return found.verdict(settings, settings.fail_on)


def _committed(path: Path, settings: GateSettings) -> Baseline | None:
    return None if settings.baseline_ref is None else baseline_at(settings.baseline_ref, path)


def _unfinished(result: Result, has_baseline: bool, settings: GateSettings) -> Verdict:
    reason = f": {result.reason.strip().rstrip('.')}." if result.reason else "."
    if result.status == "skipped":
        if not has_baseline:
            return Verdict(SKIPPED, False, (), (f"{result.provider} was skipped{reason}",))
        cause = f"{result.provider} has a baseline, but was skipped{reason}"
    else:
        cause = f"The run {'is incomplete' if result.status == 'incomplete' else 'measured nothing'}{reason}"
    effect = "No baseline was written." if settings.update else "Nothing was gated."
    return Verdict(INCOMPLETE, True, (), (cause, effect))


def _update(result: Result, path: Path, settings: GateSettings) -> Verdict:
    if not updated(result, None, settings).gated:
        return Verdict(INCOMPLETE, True, (), ("The run measured no gated metric.", "No baseline was written."))
    with locked(path):
        old = find_baseline(path, to_update=True)
        if old and (changed := obstacles(result, old)):
            refusal = f"The baseline and this selection differ in {listed(changed)}, so the baseline was left as it is."
            return Verdict(
                INCOMPARABLE, True, (), (refusal, "Update it from a run of all its questions, or delete it.")
            )
        new = updated(result, old, settings)
        write_baseline(path, new)
    scope = f" from a selection of {len(result.questions):,}" if result.partial else ""
    messages = [f"Wrote the baseline {path}{scope}; it holds {count(len(new.questions))}."]
    if old is None:
        return Verdict(UPDATED, False, (), tuple(messages))
    messages += [*(changes(old, new) or ["Nothing changed."]), *_left_alone(result, new)]
    return Verdict(UPDATED, False, against(result, old, settings).findings, tuple(messages))


def _left_alone(result: Result, new: Baseline) -> list[str]:
    notes, ran = [], {question.id: question.metrics for question in result.questions}
    kept = {metric for q in new.questions if q.id in ran for metric in q.metrics if metric not in ran[q.id]}
    if result.answers is None and new.answers is not None:
        notes.append("This run has no answers, so the baseline's answers were left as they are.")
        kept -= new.answer_metrics
    if tests := sorted(metric.removeprefix(PASS_RATE) for metric in kept if metric.startswith(PASS_RATE)):
        notes.append(
            f"Kept the earlier outcomes where these tests did not run: {listed(tests)}. "
            "If they are gone for good, delete the baseline and update again."
        )
    return notes
