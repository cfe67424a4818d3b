"""Running a plan in this process, without pytest. Each question gets the two tests that every suite has."""

import contextlib
from collections import defaultdict, deque
from collections.abc import Callable, Sequence

from pytest_memorybench.config.settings import Settings
from pytest_memorybench.core.provider import new_run_id
from pytest_memorybench.datasets.base import Dataset
from pytest_memorybench.engine import events
from pytest_memorybench.engine.early_stop import Look
from pytest_memorybench.engine.history_runner import HistoryRunner, Measurement
from pytest_memorybench.engine.live_provider import Maker
from pytest_memorybench.engine.plan import FindHeld, Job, Planner
from pytest_memorybench.engine.recorder import Recorder
from pytest_memorybench.hosting.callers import ThreadCaller
from pytest_memorybench.hosting.registry import ProviderSpec
from pytest_memorybench.models.runtime import runtime_for
from pytest_memorybench.storage.resume import only_questions
from pytest_memorybench.storage.rows import RowKey, found_evidence
from pytest_memorybench.storage.saved import SavedRun
from pytest_memorybench.support.signals import termination_as_interrupt

_RETRIEVAL_TEST, _ANSWER_TEST = "test_retrieval", "test_answer"


class DirectRun:
    def __init__(self, settings: Settings, progress: Callable[[str], None], held: FindHeld | None = None) -> None:
        self._link = events.LocalLink(self._hear)
        self.runtime = runtime_for(settings, events.LinkedLedger(self._link), progress=progress)
        self.planner = Planner(settings, self.runtime, only_questions(settings), held)
        self.interrupted = False
        self._settings = settings
        self._progress = progress
        self._recorder: Recorder | None = None
        self._tests: dict[RowKey, dict[str, bool]] = defaultdict(dict)

    def plan(self, dataset: Dataset, specs: Sequence[ProviderSpec]) -> events.Plan:
        """Select all that the settings allow."""
        for spec in self.planner.admit(specs):
            for unit, entry in self.planner.candidates(dataset, spec):
                self.planner.select(unit, entry.id, _RETRIEVAL_TEST, uses_answer=False)
                if self._settings.answerer:
                    self.planner.select(unit, entry.id, _ANSWER_TEST, uses_answer=True)
        return self.planner.plan()

    def execute(self, plan: events.Plan, command: Sequence[str], look: Look) -> SavedRun:
        """Measure and save. After Ctrl-C, `interrupted` is set and the run is saved as incomplete."""
        run_id = new_run_id()
        recorder = self._recorder = Recorder(self._settings, plan, run_id, command, 1, look)
        runner = HistoryRunner(self._settings, self.runtime, self._link, run_id)
        try:
            try:
                with termination_as_interrupt():
                    self._measure(runner)
            except KeyboardInterrupt:
                self.interrupted = True
            finally:
                recorder.stop("The run was stopped early.")
                runner.pool.close(cancel=True)
            for record in plan.results:
                if self.interrupted:
                    recorder.add_problem(record.key, "The run was interrupted.")
                else:
                    recorder.tests_ended(record.key, unfinished=0)
            return recorder.finish(self._tests)
        finally:
            recorder.close()

    def _measure(self, runner: HistoryRunner) -> None:
        jobs = self.planner.jobs.values()
        waiting: deque[tuple[Job, Measurement]] = deque()
        with contextlib.closing(ThreadCaller()) as caller:
            for number, job in enumerate(jobs, 1):
                self._progress(f"{job.unit.provider}, {job.unit.dataset}: history {number}/{len(jobs)}")
                maker = Maker(job.spec.create, caller, job.spec.list_namespaces, job.spec.named_servers)
                waiting.append((job, runner.measure(job, maker)))
                # The next history is searched while answers are awaited, unless a local model needs the cores.
                while waiting and not (0 < runner.pool.backlog < runner.pool.depth and runner.may_work_ahead):
                    self._test(*waiting.popleft())
        while waiting:
            self._test(*waiting.popleft())

    def _test(self, job: Job, measurement: Measurement) -> None:
        for row in measurement.rows.values():
            if row.id in measurement.answers:
                measurement.answers[row.id].result()
            found = found_evidence(row, job.dataset.rules, measurement.traceable)
            if found is not None:
                self._tests[row.key][_RETRIEVAL_TEST] = found
            if row.verdict is not None and row.verdict.correct is not None:
                self._tests[row.key][_ANSWER_TEST] = row.verdict.correct

    def _hear(self, worker: str, event: events.Event, reply: Callable[[object], None]) -> None:
        if isinstance(event, events.Progress):
            self._progress(event.text)
        elif self._recorder is not None:
            self._recorder.handle(worker, event, reply)
