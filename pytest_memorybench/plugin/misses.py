"""Telling a test's miss, which counts in its pass rate, from an error, which makes the run incomplete."""

import traceback
from collections.abc import Generator, Mapping, Sequence

import pytest

from pytest_memorybench.core.errors import RunStopped
from pytest_memorybench.engine.events import Unit
from pytest_memorybench.engine.history_runner import Measurement
from pytest_memorybench.plugin.cases import Case, case_of
from pytest_memorybench.plugin.links import DECLINED, MISSED, SUBTEST
from pytest_memorybench.support.secrets import redact_if_holding
from pytest_memorybench.support.text import inert

_MISS: pytest.StashKey[str] = pytest.StashKey()


class Misses:
    """A worker's plugin that tells misses from errors, and marks the reports that `Tally` counts."""

    def __init__(self, measurements: Mapping[Unit, Measurement], secrets: Sequence[str]) -> None:
        # The last test that was given a result.
        self.served: pytest.Item | None = None
        self._measurements, self._secrets = measurements, secrets
        # A report that is made while a test still runs is of one of its subtests.
        self._in_test = False

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        case, self._in_test = case_of(item), True
        try:
            yield
        except RunStopped as stop:
            raise pytest.fail.Exception(redact_if_holding(str(stop), self._secrets), pytrace=False) from None
        except BaseException as error:
            # A miss is swallowed: formatting a traceback for each would take longer than the run.
            skips_after_miss = _MISS in item.stash and isinstance(error, pytest.skip.Exception | pytest.xfail.Exception)
            if not skips_after_miss and not self._note_miss(item, error):
                if _MISS in item.stash:
                    del item.stash[_MISS]
                raise
        finally:
            self._in_test = False
        if case and case.strict and _MISS in item.stash:
            pytest.fail(item.stash[_MISS], pytrace=False)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self._in_test:
            setattr(report, SUBTEST, True)
            # The miss is reported once, as that of the whole test.
            if call.excinfo and self._note_miss(item, call.excinfo.value):
                report.outcome, report.longrepr, report.wasxfail = "skipped", None, item.stash[_MISS]
            elif hasattr(report, "wasxfail") and self.served is item:
                item.stash.setdefault(_MISS, report.wasxfail)
        elif report.when == "call" and _MISS in item.stash:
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

    def _note_miss(self, item: pytest.Item, error: BaseException) -> bool:
        """Keep the error's text for the test's report if it is a miss, and return whether it is."""
        case = case_of(item)
        if case is None or not isinstance(error, AssertionError) or self._came_from_provider(case, error):
            return False
        text = redact_if_holding(inert(str(error)), self._secrets)
        item.stash[_MISS] = f"{item.stash[_MISS]}\n{text}" if _MISS in item.stash else text
        return True

    def _came_from_provider(self, case: Case, error: AssertionError) -> bool:
        """Whether the assertion failed inside the provider, which a test may call itself. That is an error."""
        live = self._measurements[case.unit].provider if case.unit in self._measurements else None
        frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
        return live is not None and any(frame.f_locals.get("self") is live.handle.instance for frame in frames)
