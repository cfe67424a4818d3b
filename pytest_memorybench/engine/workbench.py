"""The engine without a run's folder, for studies, estimates, conformance, `inspect` and the benchmarks."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from pytest_memorybench.config.settings import Settings
from pytest_memorybench.core.errors import ProviderError
from pytest_memorybench.core.provider import new_namespace, new_run_id
from pytest_memorybench.core.question import History
from pytest_memorybench.core.types import Session
from pytest_memorybench.datasets.base import Dataset
from pytest_memorybench.engine import events
from pytest_memorybench.engine.history_runner import HistoryRunner
from pytest_memorybench.engine.live_provider import LiveProvider, Maker
from pytest_memorybench.engine.plan import Job
from pytest_memorybench.hosting.callers import ThreadCaller
from pytest_memorybench.hosting.liveness import running
from pytest_memorybench.hosting.registry import ProviderSpec
from pytest_memorybench.models.runtime import Runtime
from pytest_memorybench.recordings.starting import gateway_for
from pytest_memorybench.storage.rows import FullRow

if TYPE_CHECKING:
    from pytest_memorybench.scoring.grader import AnswerGrader


class Workbench(contextlib.ExitStack):
    """A context manager that measures histories and opens providers, without a run's folder.

    The first error of a provider or a model is raised, since there is no run to resume.
    """

    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        """`runtime` is the owner's, and so brings the run's one budget."""
        super().__init__()
        self.settings, self.runtime = settings.changed(keep=False), runtime
        # Over all instances: the providers' own counts, and what a run would warn of.
        self.counters: Counter[str] = Counter()
        self.warnings: dict[str, None] = {}
        # Failures to delete or close an instance, which nothing has raised yet.
        self.problems: list[str] = []
        # What each instance's model calls came to, under --mb-recordings.
        self.closed: list[events.Closed] = []
        self._run_id = new_run_id()
        self._link = events.LocalLink(self._hear)
        self._runner = HistoryRunner(self.settings, self.runtime, self._link, self._run_id, fail_fast=True)
        self._caller = self.enter_context(contextlib.closing(ThreadCaller()))
        self.enter_context(running(self._run_id))
        self.enter_context(gateway_for(settings))
        self.callback(self._runner.pool.close, cancel=True)

    def measure(
        self,
        spec: ProviderSpec,
        dataset: Dataset,
        history: History,
        held: Sequence[Session] | None = None,
        grader: "AnswerGrader | None" = None,
        account: str | None = None,
    ) -> list[FullRow]:
        """A row for each of the history's questions, from a new instance that is given only the sessions `held`.

        Model calls are charged to `account`, in place of the dataset.
        """
        unit = events.Unit(account or dataset.label, spec.name, history.id, 1)
        job = Job(unit, dataset, spec, {question.id for question in history.questions}, grader)
        measurement = self._runner.measure(job, self._maker(spec), history, held)
        if self.problems:
            raise ProviderError(self.problems[0])
        for answer in measurement.answers.values():
            if failure := answer.result():
                raise failure
        return list(measurement.rows.values())

    @contextlib.contextmanager
    def opened(
        self, spec: ProviderSpec, history: str = "", account: str = "", maker: Maker | None = None, namespace: str = ""
    ) -> Iterator[LiveProvider]:
        """Open a provider on this namespace or a new one, which is deleted afterwards. Several may be open at once."""
        provider = LiveProvider(events.Unit(account, spec.name, history, 1), self.settings, self.runtime, self._link)
        with contextlib.closing(provider):
            provider.open(maker or self._maker(spec), self._run_id, events.Begun(), namespace)
            yield provider

    def new_namespace(self) -> str:
        """An unused name of this run, which `cleanup` spares while the workbench is open."""
        return new_namespace(self._run_id)

    def _maker(self, spec: ProviderSpec) -> Maker:
        ours = spec if spec.runtime is self.runtime else replace(spec, runtime=self.runtime)
        return Maker(ours.create, self._caller, named_servers=ours.named_servers, is_agent=spec.is_agent)

    def _hear(self, worker: str, event: events.Event, reply: Callable[[object], None]) -> None:
        match event:
            case events.Begin():
                reply(events.Begun())
            case events.Progress():
                self.runtime.progress(event.text)
            case events.Trouble(kind="warning"):
                self.warnings[event.text] = None
            case events.Trouble():
                self.problems.append(event.text)
            case events.Closed():
                self.counters.update(event.counters)
                self.closed += [event] * bool(event.calls)
