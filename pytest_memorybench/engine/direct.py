"""Running a plan in this process, without pytest. Each question gets the two tests that every suite has."""

import contextlib
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Sequence

from pytest_memorybench.datasets.base import Dataset
from pytest_memorybench.engine import events
from pytest_memorybench.engine.history_runner import HistoryRunner, Measurement
from pytest_memorybench.engine.live_provider import Maker
from pytest_memorybench.engine.plan import Job, Planner
from pytest_memorybench.engine.recorder import Recorder
from pytest_memorybench.hosting.callers import ThreadCaller
from pytest_memorybench.hosting.registry import ProviderSpec
from pytest_memorybench.storage.rows import RowKey, found_evidence
from pytest_memorybench.storage.saved import SavedRun
from pytest_memorybench.support.signals import termination_as_interrupt

_RETRIEVAL_TEST, _ANSWER_TEST = "test_retrieval", "test_answer"


def standard_plan(planner: Planner, dataset: Dataset, specs: Sequence[ProviderSpec]) -> events.Plan:
    """Plan the two standard tests for every question that the settings allow."""
    for spec in planner.admit(specs):
        for unit, entry in planner.candidates(dataset, spec):
            planner.select(unit, entry.id, _RETRIEVAL_TEST, uses_answer=False)
            if planner.answerer_of(spec):
                planner.select(unit, entry.id, _ANSWER_TEST, uses_answer=True)
    plan = planner.plan()
    for record in plan.results:
        record.standard_tests = True
    return plan


class DirectRun:
    """A run without pytest: it measures the jobs one after another, and records their tests' outcomes itself."""

    def __init__(self, runner: HistoryRunner, recorder: Recorder, progress: Callable[[str], None]) -> None:
        self.interrupted = False
        self._runner, self._recorder, self._progress = runner, recorder, progress
        self._tests: dict[RowKey, dict[str, bool]] = defaultdict(dict)

    def execute(self, jobs: Collection[Job]) -> SavedRun:
        """Measure the jobs and save the run. After Ctrl-C, `interrupted` is set and the run is incomplete."""
        recorder = self._recorder
        try:
            with termination_as_interrupt():
                self._measure(jobs)
        except KeyboardInterrupt:
            self.interrupted = True
        finally:
            recorder.budget.stop("The run was stopped early.")
            self._runner.pool.close(cancel=True)
        for key in {job.unit.result_key for job in jobs}:
            if self.interrupted:
                recorder.add_problem(key, "The run was interrupted.")
            else:
                recorder.tests_ended(key, unfinished=0)
        return recorder.finish(self._tests)

    def _measure(self, jobs: Collection[Job]) -> None:
        runner = self._runner
        waiting: deque[tuple[Job, Measurement]] = deque()
        with contextlib.closing(ThreadCaller()) as caller:
            for number, job in enumerate(jobs, 1):
                self._progress(f"{job.unit.provider}, {job.unit.dataset}: history {number}/{len(jobs)}")
                maker = Maker(
                    job.spec.create, caller, job.spec.list_namespaces, job.spec.named_servers, job.spec.is_agent
                )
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
            found = found_evidence(row, job.dataset.rules)
            if found is not None:
                self._tests[row.key][_RETRIEVAL_TEST] = found
            if row.verdict is not None and row.verdict.correct is not None:
                self._tests[row.key][_ANSWER_TEST] = row.verdict.correct
