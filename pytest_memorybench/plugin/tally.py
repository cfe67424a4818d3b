"""The controller's view of the tests: which passed, missed or broke, and how each is shown."""

from collections import defaultdict

import pytest

from pytest_memorybench.core.secrets import redact
from pytest_memorybench.core.text import one_line
from pytest_memorybench.plugin.entry import MISSED
from pytest_memorybench.runs.messages import Plan
from pytest_memorybench.runs.recorder import Recorder
from pytest_memorybench.runs.rows import RowKey

_REPEATED = "memorybench_repeated"


class Tally:
    def __init__(self, plan: Plan, recorder: Recorder) -> None:
        self.passed: dict[RowKey, dict[str, bool]] = defaultdict(dict)
        self._plan = plan
        self._recorder = recorder
        self._finished: set[str] = set()
        self._skipped: set[str] = set()
        self._errors: set[str] = set()
        self._broken: dict[str, str] = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        case = self._plan.cases.get(report.nodeid)
        if case is None:
            return
        missed = hasattr(report, MISSED)
        if report.when == "call" and (report.passed or missed):
            # A test with parameters of its own passes a question only if all of them do.
            tests = self.passed[self._key(report.nodeid)]
            tests[case.test] = tests.get(case.test, True) and not missed
            self._finished.add(report.nodeid)
        elif report.skipped:
            self._skipped.add(report.nodeid)
            self._finished.add(report.nodeid)
        elif report.failed:
            self._finished.add(report.nodeid)
            self._note_failure(report, case.test)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(
        self, report: pytest.TestReport
    ) -> tuple[str, str, tuple[str, dict[str, bool]]] | None:
        if hasattr(report, _REPEATED):
            return "unmeasured", "E", ("ERROR", {"red": True})
        if report.skipped and hasattr(report, MISSED):
            return "missed", "m", ("MISSED", {"yellow": True})
        return None

    def close(self) -> None:
        """Tell the recorder what the tests' outcomes mean for each result."""
        unfinished: dict[tuple[str, str], int] = defaultdict(int)
        wanted: dict[RowKey, bool] = defaultdict(bool)
        for nodeid in self._plan.cases:
            key = self._key(nodeid)
            wanted[key] |= nodeid not in self._skipped
            unfinished[key.dataset, key.provider] += nodeid not in self._finished
            if nodeid in self._broken and not self._recorder.has_error(key):
                self._recorder.add_problem((key.dataset, key.provider), self._broken[nodeid])
        self._recorder.deselect(key for key in wanted if not wanted[key])
        for subject, count in unfinished.items():
            self._recorder.tests_ended(subject, count)

    def _note_failure(self, report: pytest.TestReport, test: str) -> None:
        text = report.longreprtext
        crash = getattr(report.longrepr, "reprcrash", None)
        died = report.when not in ("setup", "call", "teardown")
        cause = "its worker died" if died else one_line(redact(crash.message if crash else text), 200)
        self._broken[report.nodeid] = f"{test} broke, not on an assertion: {cause}"
        # One failed ingest fails hundreds of tests. All count as errors, but the terminal spells out only the first.
        if report.when == "setup" and text in self._errors:
            setattr(report, _REPEATED, True)
        self._errors.add(text)

    def _key(self, nodeid: str) -> RowKey:
        case = self._plan.cases[nodeid]
        unit = self._plan.units[case.unit]
        return RowKey(unit.dataset, unit.provider, case.question, unit.repeat)
