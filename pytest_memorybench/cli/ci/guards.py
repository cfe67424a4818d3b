"""Checks made outside pytest, whose settings a pull request controls. Each problem that they find fails the job."""

import os
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from pytest_memorybench.cli.ci.changes import settings_at
from pytest_memorybench.cli.ci.job import GateJob, files_at
from pytest_memorybench.gate.baseline import baseline_at, baseline_path, find_baseline
from pytest_memorybench.gate.conclude import gated_result
from pytest_memorybench.gate.decide import decide
from pytest_memorybench.gate.recorded_calls import call_totals
from pytest_memorybench.gate.settings import GateSettings
from pytest_memorybench.gate.summary import Summary
from pytest_memorybench.gate.verdict import Verdict
from pytest_memorybench.storage.manifest import ResultRecord
from pytest_memorybench.storage.saved import SavedRun
from pytest_memorybench.support.files import sha256_of
from pytest_memorybench.support.wording import listed

FAIL_ON = ("no-baseline", "partial")


def baseline_hashes(job: GateJob) -> dict[str, str]:
    """Each baseline's SHA-256, by its name under the snapshot folder, such as `locomo/bm25.json`."""
    return {_name(job, path): sha256_of(path) for path in job.snapshot_dir.glob("*/*.json") if path.is_file()}


def escapes(job: GateJob, run: SavedRun, summary: Summary, checked_out: Mapping[str, str]) -> Iterator[str]:
    """Describe each way in which the run avoided the gate. `checked_out` is `baseline_hashes` from before it."""
    verdicts = {entry.gate.verdict for entry in summary.results}
    if Verdict.UPDATED in verdicts or baseline_hashes(job) != checked_out:
        yield "The run wrote baselines, which must be committed instead. Remove --update-snapshots from its settings."
    if Verdict.NOT_GATED in verdicts:
        yield "The run is a shard, which is not gated. Remove --mb-shard, or merge the shards first."
    ran = set()
    for subject, entry in zip(run.manifest.results, summary.results, strict=True):
        path = baseline_path(job.snapshot_dir, *subject.key)
        ran.add(_name(job, path))
        if job.base and not entry.gate.failed:
            yield from _against_base(job, job.base, run, subject)
    yield from _left_out(job, ran, set(checked_out))


def _against_base(job: GateJob, base: str, run: SavedRun, record: ResultRecord) -> Iterator[str]:
    path = baseline_path(job.snapshot_dir, *record.key)
    committed = baseline_at(base, path)
    if committed is None:
        return
    subject = f"{record.provider} on {record.dataset}"
    working = find_baseline(path)
    if working is None:
        yield f"The baseline of {subject} is deleted, though it still runs. Restore it, or it is no longer gated."
        return
    # The verdict again, from flags that no `addopts` or conftest has added to.
    gate = GateSettings(job.snapshot_dir, fail_on=frozenset(FAIL_ON), baseline_ref=base, accept_drop=job.labelled)
    result = gated_result(run, record, gate)
    verdict = decide(result, gate)
    if verdict.failed:
        yield (
            f"{subject} passed only through the project's own pytest settings, such as --mb-accept-drop in addopts. "
            f"Without them it fails ({verdict.verdict}). {verdict.messages[0]}"
        )
    had_answers = committed.answers and "tool.memorybench.answerer" in settings_at(base)
    if had_answers and not result.answers and (working.answers or not job.labelled):
        yield (
            f"The base gates the answers of {subject}, and this run has none. If that is meant, make its baseline "
            f"anew without answers, and add the label {job.label}."
        )


def _left_out(job: GateJob, ran: set[str], present: set[str]) -> Iterator[str]:
    def wanted(names: set[str]) -> list[str]:
        return sorted(name for name in names - ran if any(fnmatchcase(name, pattern) for pattern in job.patterns))

    if idle := wanted(present):
        yield (
            f"Nothing ran against these baselines: {listed(idle)}. Run their suites and providers, or delete them; "
            "if another job gates them, narrow this one's `baselines`."
        )
    committed = {_name(job, Path(name)) for name in files_at(job.base, job.snapshot_dir)} if job.base else set()
    if (deleted := wanted({name for name in committed - present if name.count("/") == 1})) and not job.labelled:
        yield f"These baselines are deleted and no longer gated: {listed(deleted)}. That needs the label {job.label}."


def _name(job: GateJob, path: Path) -> str:
    return Path(os.path.relpath(path, job.snapshot_dir)).as_posix()


def recording_problems(job: GateJob, run: SavedRun, changed: list[str]) -> Iterator[str]:
    if changed and job.fork and not job.labelled:
        yield (
            "This pull request comes from a fork and changes recordings, where hand-written replies could buy a pass. "
            f"Review them or record them anew, and add the label {job.label}."
        )
    replayed = any(map(call_totals, run.manifest.results))
    if replayed and not (job.recordings or job.recordings_cache):
        yield (
            "The run used recordings that this job was not told of, so it cannot show changes to them. "
            "Name their folder as `recordings`, in pyproject.toml or in the action's inputs."
        )
