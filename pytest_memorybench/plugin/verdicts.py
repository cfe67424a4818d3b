"""Ending a run: its folder is closed and gated, and each verdict becomes a test."""

import contextlib
import functools
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pytest

from pytest_memorybench.config.options import given
from pytest_memorybench.config.settings import Settings
from pytest_memorybench.core.scored import PASS_RATE
from pytest_memorybench.diagnosis.explaining import explain
from pytest_memorybench.diagnosis.next_steps import next_steps
from pytest_memorybench.engine.recorder import Recorder
from pytest_memorybench.engine.replay import check_replay
from pytest_memorybench.gate.conclude import check_gate, conclude, early_look, gate_settings
from pytest_memorybench.gate.decide import baselines_of
from pytest_memorybench.plugin import latency
from pytest_memorybench.plugin.gateway import stop_serving
from pytest_memorybench.plugin.links import Collected
from pytest_memorybench.plugin.replay import launch
from pytest_memorybench.plugin.reruns import note_gate
from pytest_memorybench.plugin.terminal import report_verdict, show_progress
from pytest_memorybench.reports.brief import gist
from pytest_memorybench.reports.layout import Block, Heading
from pytest_memorybench.reports.results import summary_blocks, write_summary
from pytest_memorybench.scoring.metrics import metric_named
from pytest_memorybench.storage.manifest import ResultRecord
from pytest_memorybench.storage.resume import remember_last_run
from pytest_memorybench.storage.rows import RowKey
from pytest_memorybench.storage.saved import SavedRun
from pytest_memorybench.support.commands import shell_command, without_flags
from pytest_memorybench.support.errors import MemorybenchError
from pytest_memorybench.support.text import one_line

# Flags that must not be repeated in the command that updates a baseline, or in the one that resumes a run.
_OF_ONE_RUN = ("--mb-out", "--mb-resume")
_NOT_FOR_UPDATES = (*_OF_ONE_RUN, "--mb-only", "--mb-shard", "--mb-fail-on", "--mb-baseline-ref", "--junitxml")


class Verdicts:
    def __init__(self, config: pytest.Config, settings: Settings, collected: Collected, command: Sequence[str]) -> None:
        """Raises `UsageError` for a baseline or a save that could not be used once the run is over."""
        self.failed = False
        self._config = config
        self._settings = settings
        self._command = list(command)
        update = [
            part
            for part in without_flags(self._command, _NOT_FOR_UPDATES)
            if part not in ("--mb-accept-drop", "--mb-stop-early")
        ]
        # The short flag may be the project's own.
        flag = (
            "--mb-update-snapshots"
            if any(part.startswith("--mb-provider") for part in update)
            else "--update-snapshots"
        )
        self._gate = gate_settings(settings, shell_command([*update, flag]))
        check_gate(collected.plan.results, self._gate)
        if settings.max_slowdown:
            self._gate = replace(
                self._gate, slowdown=latency.slowdown_limit(config, settings.max_slowdown, collected.plan.results)
            )
        self._tests: dict[tuple[str, str], list[str]] = {result.key: [] for result in collected.plan.results}
        for nodeid, test in collected.tests.items():
            self._tests[collected.plan.units[test.unit].result_key].append(nodeid)

    def look(self, run: SavedRun, record: ResultRecord) -> bool:
        return early_look(self._gate, run, record)

    def gated_tests(self, dataset: str, provider: str) -> dict[str, set[str]]:
        """By question, the tests whose outcomes this result's baselines hold."""
        found: dict[str, set[str]] = {}
        # The gate reports a baseline that has become unreadable.
        with contextlib.suppress(MemorybenchError, OSError):
            for baseline in filter(None, baselines_of(dataset, provider, self._gate)):
                rates = [metric for metric in baseline.gated if metric_named(metric).stage == "test"]
                for question in baseline.questions:
                    held = (metric.removeprefix(PASS_RATE) for metric in rates if metric in question.metrics)
                    found.setdefault(question.id, set()).update(held)
        return found

    def give(
        self, session: pytest.Session, recorder: Recorder, tests: Mapping[RowKey, Mapping[str, bool]]
    ) -> list[Block]:
        """Return what the terminal is to end with."""
        folder = self._shown(recorder)
        resume = shell_command([*without_flags(self._command, _OF_ONE_RUN), f"--mb-resume={folder}"])
        try:
            run = recorder.finish(tests)
            stop_serving(self._config)
            progress = functools.partial(show_progress, self._config, captured=False)
            check_replay(run, self._settings, functools.partial(launch, self._config, run.folder), progress)
            summary = explain(run, conclude(run, self._gate))
            summary.commands = next_steps(summary, self._gate, folder, self._command, given(self._config.option))
            write_summary(run.folder, summary)
        except (OSError, MemorybenchError) as error:
            text = f"The run's folder could not be written ({error}). Once that is mended, finish it with: {resume}"
            for key in self._tests:
                self._report(session, key, "failed", f"incomplete: {text}")
            return [Heading("incomplete", failed=True), text]
        remember_last_run(self._settings.root, run.folder)
        for entry in summary.results:
            gate = entry.gate
            outcome = "failed" if gate.failed else "skipped" if entry.status == "skipped" else "passed"
            text = f"{gate.verdict}: " + "\n".join(map(one_line, gate.messages))
            self._report(session, (entry.dataset, entry.provider), outcome, text, gist(entry))
        latency.add_benchmarks(self._config, run)
        blocks = [*summary_blocks(summary), f"Run folder: {folder}"]
        if any(record.status == "incomplete" for record in run.manifest.results):
            blocks.append(f"Finish it with: {resume}")
        return blocks

    def _report(self, session: pytest.Session, key: tuple[str, str], outcome: str, text: str, short: str = "") -> None:
        self.failed |= outcome == "failed"
        name, tests = f"gate[{'-'.join(key)}]", self._tests[key]
        report_verdict(session, tests[-1].partition("::")[0], name, outcome, text, short)
        note_gate(self._config, name, tests, outcome == "failed")

    def _shown(self, recorder: Recorder) -> str:
        path, cwd = recorder.folder.path, self._settings.cwd
        return os.fspath(path.relative_to(cwd) if path.is_relative_to(cwd) else path)
