"""Ending a run: its folder is closed and gated, and each verdict becomes a test."""

import contextlib
import functools
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pytest

from pytest_memorybench.core.errors import MemorybenchError
from pytest_memorybench.core.secrets import redact_command
from pytest_memorybench.core.text import one_line
from pytest_memorybench.gate.verdict import REGRESSION, Verdict
from pytest_memorybench.plugin import latency
from pytest_memorybench.plugin.terminal import report_verdict
from pytest_memorybench.reports.conclusion import check_gate, conclude, gate_settings
from pytest_memorybench.reports.layout import Block, Heading
from pytest_memorybench.reports.results import summary_blocks
from pytest_memorybench.runs.manifest import Subject
from pytest_memorybench.runs.messages import Plan
from pytest_memorybench.runs.recorder import Recorder
from pytest_memorybench.runs.resume import remember_last_run
from pytest_memorybench.runs.rows import RowKey
from pytest_memorybench.runs.saved import SavedRun
from pytest_memorybench.runs.settings import Settings

# Flags that must not be repeated in the command that updates a baseline, or in the one that resumes a run.
_OF_ONE_RUN = ("--mb-out", "--mb-resume")
_NOT_FOR_UPDATES = (*_OF_ONE_RUN, "--mb-only", "--mb-shard", "--mb-fail-on", "--mb-baseline-ref", "--junitxml")


class Verdicts:
    def __init__(self, config: pytest.Config, settings: Settings, plan: Plan, command: Sequence[str]) -> None:
        """Raises `UsageError` for a baseline or a save that could not be used once the run is over."""
        self.failed = False
        self._config = config
        self._settings = settings
        self._command = redact_command(command)
        update = [part for part in _without(self._command, _NOT_FOR_UPDATES) if part != "--mb-accept-drop"]
        # The short flag may be the project's own.
        flag = (
            "--mb-update-snapshots"
            if any(part.startswith("--mb-provider") for part in update)
            else "--update-snapshots"
        )
        self._gate = gate_settings(settings, shlex.join([*update, flag]))
        check_gate(plan.subjects, self._gate)
        self._saved = latency.saved_benchmarks(config) if settings.max_slowdown else None
        if self._saved is not None:
            latency.check_saved(self._saved, plan.subjects)
        self._files = {plan.units[case.unit].subject: nodeid.partition("::")[0] for nodeid, case in plan.cases.items()}

    def give(
        self, session: pytest.Session, recorder: Recorder, tests: Mapping[RowKey, Mapping[str, bool]]
    ) -> list[Block]:
        """Return what the terminal is to end with."""
        folder = self._shown(recorder)
        resume = shlex.join([*_without(self._command, _OF_ONE_RUN), f"--mb-resume={folder}"])
        try:
            run = recorder.finish(tests)
            summary = conclude(run, self._gate, functools.partial(self._with_latency, run))
        except (OSError, MemorybenchError) as error:
            text = f"The run's folder could not be written ({error}). Once that is mended, finish it with: {resume}"
            for subject in self._files:
                self._report(session, subject, "failed", f"incomplete: {text}")
            return [Heading("incomplete", failed=True), text]
        with contextlib.suppress(OSError):
            remember_last_run(self._settings.root, run.folder)
        for entry in summary["results"]:
            gate = entry["gate"]
            outcome = "failed" if gate["failed"] else "skipped" if entry["status"] == "skipped" else "passed"
            text = f"{gate['verdict']}: " + "\n".join(map(one_line, gate["messages"]))
            self._report(session, (entry["dataset"], entry["provider"]), outcome, text)
        latency.add_benchmarks(self._config, run)
        blocks = [*summary_blocks(summary), f"Run folder: {folder}"]
        if any(subject.status == "incomplete" for subject in run.manifest.results):
            blocks.append(f"Finish it with: {resume}")
        return blocks

    def _with_latency(self, run: SavedRun, subject: Subject, verdict: Verdict) -> Verdict:
        if self._saved is None or self._settings.max_slowdown is None or subject.status != "complete":
            return verdict
        found = list(latency.slowdowns(self._saved, run, subject, self._settings.max_slowdown))
        verdict = replace(verdict, messages=(*(sentence for _, sentence in found), *verdict.messages))
        if verdict.failed or not any(slower for slower, _ in found):
            return verdict
        return replace(verdict, verdict=REGRESSION, failed=True)

    def _report(self, session: pytest.Session, subject: tuple[str, str], outcome: str, text: str) -> None:
        self.failed |= outcome == "failed"
        report_verdict(session, self._files[subject], f"gate[{'-'.join(subject)}]", outcome, text)

    def _shown(self, recorder: Recorder) -> str:
        path, cwd = recorder.folder.path, self._settings.cwd
        return os.fspath(path.relative_to(cwd) if path.is_relative_to(cwd) else path)


def _without(command: Sequence[str], flags: Sequence[str]) -> list[str]:
    """The command without these flags, each of which takes a value."""
    pairs = zip(["", *command], command, strict=False)
    return [part for before, part in pairs if before not in flags and part.partition("=")[0] not in flags]
