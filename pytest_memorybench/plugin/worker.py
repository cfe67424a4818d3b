"""The process that runs the tests: it measures each history once, and tells misses from errors."""

import contextlib
import gc
import os
import traceback
from collections.abc import Generator
from concurrent import futures
from typing import TYPE_CHECKING, Any, NoReturn

import pytest

from pytest_memorybench.core.loading import describe_exception
from pytest_memorybench.core.question import Question
from pytest_memorybench.core.secrets import known_secrets, redact, redact_if_holding
from pytest_memorybench.core.surrogates import encodable
from pytest_memorybench.datasets.progress import set_progress
from pytest_memorybench.models import runtime
from pytest_memorybench.models.hub import share_cores
from pytest_memorybench.plugin.collection import Case, Collector, case_of, is_left_out
from pytest_memorybench.plugin.entry import MISSED
from pytest_memorybench.plugin.lookups import factory_of
from pytest_memorybench.plugin.outcomes import Answer, Retrieval
from pytest_memorybench.plugin.root import root_of
from pytest_memorybench.runs import messages as m
from pytest_memorybench.runs.calls import Caller, InlineCaller, ThreadCaller, exit_despite_threads
from pytest_memorybench.runs.ingest import Maker
from pytest_memorybench.runs.measurer import Job, Measurement, Measurer
from pytest_memorybench.runs.rows import FullRow
from pytest_memorybench.runs.settings import Settings, resolve

if TYPE_CHECKING:
    from pytest_memorybench.plugin.controller import Controller

_MISS: pytest.StashKey[str] = pytest.StashKey()
# Answers to keep queued, as a multiple of the concurrency, so that no slot idles while the next history is searched.
_BACKLOG = 4


class Worker:
    def __init__(self, config: pytest.Config, link: m.Link, controller: "Controller | None") -> None:
        """`controller` is given where it lives in this process."""
        self._link = link
        self._controller = controller
        self._open = contextlib.ExitStack()
        config.add_cleanup(self._open.close)
        welcome: m.Welcome = link.ask(m.Hello(), m.Welcome)
        self.collector = Collector(self, None, None if welcome.only is None else set(welcome.only), welcome.error)
        self._units: list[m.Unit] = []
        self._measurements: dict[m.Unit, Measurement] = {}
        self._failures: dict[m.Unit, str] = {}
        self._started: set[m.Unit] = set()
        self._from_fixture: set[m.Unit] = set()
        self._upcoming = 0
        self._callers: dict[tuple[str, bool], Caller] = {}
        self._item: pytest.Item | None = None
        self._measurer: Measurer | None = None
        if welcome.error:
            return
        root = root_of(config)
        self.settings: Settings = resolve(welcome.given, welcome.table, root, config.invocation_params.dir, "--mb-")
        self.collector.settings = self.settings
        self._secrets = known_secrets()
        self._open.enter_context(runtime.using(self.settings.runtime(m.LinkedLedger(link), welcome.workers)))
        if welcome.workers > 1:
            share_cores()
        self._measurer = Measurer(self.settings, link, welcome.run_id)
        set_progress(lambda text: link.tell(m.Progress(text)))
        self._open.callback(set_progress, None)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        # The terminal counts the tests in these reports.
        report.result = [node for node in report.result if not is_left_out(node)]

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if not is_left_out(item)]

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if self.collector.error:
            session.items.clear()
            self._link.tell(m.Refusal(self.collector.error))
        else:
            plan = self.collector.plan(session.items)
            self._units = plan.units
            self._from_fixture = {case.unit for case in map(case_of, session.items) if case and case.from_fixture}
            self._link.tell(plan)
        if self._controller:
            self._controller.raise_refusal()
            self._link.assigned = list(range(len(self._units)))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self) -> bool | None:
        if self._controller and self._units and self.settings.estimate:
            self._controller.estimate(list(self.collector.jobs.values()), self.collector.specs)
            return True
        return None

    def begin(self, session: pytest.Session) -> None:
        option = session.config.option
        collection_failed = session.testsfailed and not option.continue_on_collection_errors
        if self._controller and not (option.collectonly or option.setupplan or collection_failed):
            self._controller.start()
        if self._units:
            # Python would walk all the collected tests again and again, some of those times inside a timed search.
            gc.freeze()
            self._open.callback(gc.unfreeze)

    def end(self, session: pytest.Session, stopped: BaseException | None) -> None:
        early = bool(stopped or session.shouldfail or session.shouldstop)
        try:
            if early:
                self._link.tell(m.Stop("The run was stopped early."))
            while self._measurements:
                self._measurements.popitem()[1].close()
            if self._measurer:
                self._measurer.finish(cancel=early)
            for caller in self._callers.values():
                caller.close()
        finally:
            self._link.tell(m.Goodbye())

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._item = item
        if self._link.interrupted:
            raise KeyboardInterrupt

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        try:
            yield
        except AssertionError as miss:
            case = case_of(item)
            if case is None or self._came_from_provider(case, miss):
                raise
            item.stash[_MISS] = text = redact_if_holding(encodable(str(miss)), self._secrets)
        else:
            return
        # Raised on, the assertion would have pytest draw a traceback for every miss, which costs more than the run.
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
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item, nextitem: pytest.Item | None) -> None:
        """Close a history's provider after its last test, while the fixtures that it may use still stand."""
        case, following = case_of(item), case_of(nextitem)
        if case and (following is None or following.unit != case.unit) and case.unit in self._measurements:
            self._measurements.pop(case.unit).close()

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if any(caller.abandoned for caller in self._callers.values()):
            exit_despite_threads(int(session.exitstatus))

    def create_provider(self, namespace: str) -> Any:
        case = case_of(self._item)
        if case is None:
            pytest.fail("provider_factory makes providers only during a benchmark's test.", pytrace=False)
        return self.collector.specs[case.unit.provider].create(namespace)

    def question(self, case: Case) -> Question:
        question = self._searched(case)[1].question
        assert question is not None
        return question

    def provider(self, case: Case) -> Any:
        measurement, _ = self._searched(case)
        if measurement.provider is None:
            pytest.fail(measurement.provider_error or "The provider was closed.", pytrace=False)
        return measurement.provider.handle.instance

    def retrieval(self, case: Case) -> Retrieval:
        measurement, row = self._searched(case)
        found = self.collector.jobs[case.unit].dataset.rules.found
        return Retrieval(row, measurement.traceable, self._secrets, found)

    def answer(self, case: Case) -> Answer:
        measurement, row = self._searched(case)
        future = measurement.answers.get(case.question)
        while future is not None:
            self._work_ahead(measurement)
            if futures.wait([future], timeout=0.05).done:
                break
            if self._link.interrupted:
                raise KeyboardInterrupt
        if row.verdict is None:
            _unmeasured(row)
        return Answer(row, measurement.traceable, self._secrets)

    def _came_from_provider(self, case: Case, error: AssertionError) -> bool:
        """A test may call the provider itself. An assertion that fails in there is an error, not a miss."""
        live = self._measurements[case.unit].provider if case.unit in self._measurements else None
        frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
        return live is not None and any(frame.f_locals.get("self") is live.handle.instance for frame in frames)

    def _searched(self, case: Case) -> tuple[Measurement, FullRow]:
        if case.unit not in self._measurements and case.unit not in self._failures:
            self._measure(self.collector.jobs[case.unit], case.from_fixture)
        if case.unit in self._failures:
            pytest.fail(self._failures[case.unit], pytrace=False)
        measurement = self._measurements[case.unit]
        row = measurement.rows[case.question]
        if row.retrieved is None:
            _unmeasured(row)
        return measurement, row

    def _measure(self, job: Job, from_fixture: bool) -> None:
        assert self._measurer is not None
        spec = self.collector.specs[job.unit.provider]
        # A fixture's database connection, and an instance that a test calls, must stay on the tests' thread.
        inline = (from_fixture or job.holds_provider) and InlineCaller.available()
        if (spec.name, inline) not in self._callers:
            self._callers[spec.name, inline] = InlineCaller(self._give_up) if inline else ThreadCaller()
        create = factory_of(self._item) if from_fixture else spec.create
        maker = Maker(create, self._callers[spec.name, inline], spec.list_namespaces)
        self._started.add(job.unit)
        try:
            self._measurements[job.unit] = self._measurer.measure(job, maker)
        except Exception as error:
            # Remembered, or each of the history's tests would ingest it again.
            self._failures[job.unit] = redact(describe_exception(error))

    def _give_up(self) -> None:
        """A call on this thread ignores its time limit. The folder holds all so far, and says that it is incomplete."""
        self._link.tell(m.Progress("A provider's call timed out and cannot be interrupted. The run is incomplete."))
        os._exit(1)

    def _work_ahead(self, current: Measurement) -> None:
        """Search the next histories while answers are awaited, so that model calls overlap across histories too."""
        from pytest_memorybench.runs.answering import uses_local_model

        assert self._measurer is not None
        assigned = self._link.assigned
        while self._upcoming < len(assigned) and 0 < self._measurer.backlog < _BACKLOG * self.settings.concurrency:
            unit = self._units[assigned[self._upcoming]]
            job = self.collector.jobs[unit]
            if unit not in self._started:
                # One instance at a time; and a local model would take the cores from the searches that are timed.
                if (
                    current.provider
                    or job.holds_provider
                    or unit in self._from_fixture
                    or uses_local_model(self.settings)
                ):
                    return
                if len(self._measurements) > _BACKLOG * self.settings.concurrency or job.examiner is None:
                    return
                self._measure(job, from_fixture=False)
            self._upcoming += 1


def _unmeasured(row: FullRow) -> NoReturn:
    if row.status == "skipped":
        pytest.skip(row.error or "")
    pytest.fail(
        row.error or "The question has no answer. A test must name `answer` among its arguments.", pytrace=False
    )
