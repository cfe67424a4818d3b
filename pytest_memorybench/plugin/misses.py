"""Telling a test's miss, which counts in its pass rate, from an error, which makes the run incomplete."""

import traceback
from collections.abc import Generator, Mapping, Sequence

import pytest

from pytest_memorybench.engine.events import Unit
from pytest_memorybench.engine.history_runner import Measurement
from pytest_memorybench.plugin.cases import Case, case_of
from pytest_memorybench.plugin.links import DECLINED, MISSED
from pytest_memorybench.support.secrets import redact_if_holding
from pytest_memorybench.support.text import inert

_MISS: pytest.StashKey[str] = pytest.StashKey()


class Misses:
    """A plugin that each worker registers. It marks the reports that `Tally` counts."""

    def __init__(self, measurements: Mapping[Unit, Measurement], secrets: Sequence[str]) -> None:
        # The last test that was given a result.
        self.served: pytest.Item | None = None
        self._measurements, self._secrets = measurements, secrets

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        try:
            yield
        except AssertionError as miss:
            case = case_of(item)
            if case is None or self._came_from_provider(case, miss):
                raise
            item.stash[_MISS] = text = redact_if_holding(inert(str(miss)), self._secrets)
        else:
            return
        # The assertion is swallowed: formatting a traceback for each miss would take longer than the run.
        if case.strict:
            pytest.fail(text, pytrace=False)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.when == "call" and _MISS in item.stash:
            explanation = item.stash[_MISS]
            del item.stash[_MISS]
            setattr(report, MISSED, True)
            case = case_of(item)
            if case and not case.strict:
                report.outcome, report.longrepr, report.wasxfail = "skipped", None, explanation
        elif report.skipped and self.served is item:
            # The test saw its result, and then chose to xfail or to skip.
            setattr(report, MISSED if hasattr(report, "wasxfail") else DECLINED, True)
        return report

    def _came_from_provider(self, case: Case, error: AssertionError) -> bool:
        """A test may call the provider itself. An assertion that fails in there is an error, not a miss."""
        live = self._measurements[case.unit].provider if case.unit in self._measurements else None
        frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
        return live is not None and any(frame.f_locals.get("self") is live.handle.instance for frame in frames)
