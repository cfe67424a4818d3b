"""Asking a provider about some sessions, by the same steps and scorer as an ordinary run."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pytest_memorybench import __version__
from pytest_memorybench.core.errors import ProviderError, UsageError
from pytest_memorybench.core.provider import new_run_id
from pytest_memorybench.core.question import History, Question
from pytest_memorybench.core.secrets import redact_data
from pytest_memorybench.core.types import Session
from pytest_memorybench.datasets.base import Dataset, DatasetRequest
from pytest_memorybench.datasets.registry import open_dataset
from pytest_memorybench.models import runtime
from pytest_memorybench.models.budget import Budget
from pytest_memorybench.runs import messages as m
from pytest_memorybench.runs.calls import ThreadCaller
from pytest_memorybench.runs.filling import blank_row, context_of, fill_answer, fill_search, fill_verdict
from pytest_memorybench.runs.ingest import LiveProvider, Maker
from pytest_memorybench.runs.liveness import running
from pytest_memorybench.runs.registry import ProviderSpec
from pytest_memorybench.runs.rows import FullRow, Tracing, are_traceable
from pytest_memorybench.runs.settings import Settings
from pytest_memorybench.scoring.retrieval import SCORER_VERSION
from pytest_memorybench.scoring.tracing import Tracer, can_be_traced

if TYPE_CHECKING:
    from pytest_memorybench.runs.examiner import Examiner

_UNSUPPORTED = ("estimate", "resume", "reuse", "keep", "shard", "only")


def open_study_data(settings: Settings, synthetic: Mapping[str, Any]) -> Dataset:
    """The dataset that the data option `dataset` names, else the synthetic one with these defaults."""
    for flag in (*_UNSUPPORTED, *(["repeats"] if settings.repeats > 1 else [])):
        if getattr(settings, flag):
            raise UsageError(f"The forgetting and efficiency suites do not take --mb-{flag}. Leave it out.")
    options = dict(settings.data_option)
    name = str(options.pop("dataset", "synthetic"))
    options = {**synthetic, **options} if name == "synthetic" else options
    return open_dataset(DatasetRequest(name, settings.data, settings.variant, options, settings.sample, settings.seed))


def examiner_for(settings: Settings, dataset: Dataset) -> "Examiner | None":
    if settings.answerer is None:
        return None
    if settings.answerer == "provider":
        raise UsageError("The forgetting and efficiency suites need a model as --mb-answerer, not 'provider'.")
    from pytest_memorybench.runs.answering import checked_examiner

    return checked_examiner(replace(settings, similarity=False), settings.answerer, dataset.rules)


class Bench:
    def __init__(self, settings: Settings, dataset: Dataset, progress: Callable[[str], None], limit_share: int) -> None:
        """This bench may spend one `limit_share`-th of the limits on calls and cost."""
        self.settings = settings
        self.dataset = dataset
        self.progress = progress
        calls, cost = settings.max_calls, settings.max_cost
        self.budget = Budget(
            max(1, settings.concurrency // runtime.current().workers),
            None if calls is None else calls // limit_share,
            None if cost is None else cost / limit_share,
        )
        self.examiner = examiner_for(settings, dataset)
        # The providers' own counts, over all their instances.
        self.counters: Counter[str] = Counter()
        self._run_id = new_run_id()
        self._caller = ThreadCaller()
        self._tracing: dict[str, Tracing] = {}

    @contextlib.contextmanager
    def opened(self, cache: bool) -> Iterator[None]:
        models = replace(runtime.current(), ledger=self.budget, cache=cache and runtime.current().cache)
        with running(self._run_id), runtime.using(models), contextlib.closing(self._caller):
            yield

    def histories(self) -> Iterator[History]:
        """Each history, with the questions that were asked for."""
        wanted = {entry.id for entry in self.dataset.index}
        for history in map(self.dataset.load, self.dataset.sizes):
            yield replace(history, questions=tuple(question for question in history.questions if question.id in wanted))

    def ask(
        self, spec: ProviderSpec, account: str, history: History, held: Sequence[Session], questions: Sequence[Question]
    ) -> list[FullRow]:
        """Give a new instance only the sessions `held`, and search it. Model calls are charged to `account`."""
        unit = m.Unit(account, spec.name, history.id, 1)
        whole = Tracer(history.sessions)
        rows = [blank_row(unit, question, whole) for question in questions]
        # By what was held, or a session's id would bring back its evicted turns.
        tracer, link = Tracer(held), _Listener(self.progress, self.counters)
        provider = LiveProvider(unit, self.settings, link)
        try:
            provider.open(
                Maker(spec.create, self._caller), History(history.id, tuple(held), ()), self._run_id, m.Begun()
            )
            with provider.doing("search", "searching"):
                for row, question in zip(rows, questions, strict=True):
                    memories = provider.handle.search(question.query, self.settings.k)
                    fill_search(row, memories, tracer, self.settings.k, self.dataset.rules)
        finally:
            provider.close()
        if link.problems:
            raise ProviderError(link.problems[0])
        self._count_tracing(spec.name, rows)
        if self.examiner is not None:
            self._answer(self.examiner, rows, tracer)
        return rows

    def traceable(self, spec: ProviderSpec) -> bool:
        """Decided once, over all that the provider has returned."""
        total = self._tracing.get(spec.name, Tracing())
        return can_be_traced(sourced=total.sourced, traced=total.traced, untraced=total.untraced)

    def about(self, spec: ProviderSpec) -> dict[str, Any]:
        """What it takes to repeat the study."""
        return {
            "version": __version__,
            "scorer": SCORER_VERSION,
            "dataset": self.dataset.label,
            "data_hash": self.dataset.data_hash,
            "sample": self.settings.sample,
            "seed": self.settings.seed,
            "provider": spec.name,
            "options": redact_data(spec.options),
            "k": self.settings.k,
            "answers": self.examiner.fingerprint if self.examiner else None,
        }

    def _count_tracing(self, provider: str, rows: Sequence[FullRow]) -> None:
        total = self._tracing.setdefault(provider, Tracing())
        for counts in filter(None, (row.tracing for row in rows)):
            total.sourced += counts.sourced
            total.traced += counts.traced
            total.untraced += counts.untraced

    def _answer(self, examiner: "Examiner", rows: Sequence[FullRow], tracer: Tracer) -> None:
        traceable = are_traceable(rows)

        def answer(row: FullRow) -> None:
            memories, turns = context_of(row.retrieved or (), tracer)
            fill_answer(row, examiner, memories, turns)
            fill_verdict(row, examiner, memories, traceable)

        with ThreadPoolExecutor(self.settings.concurrency) as pool:
            list(pool.map(answer, rows))


class _Listener:
    """Stands in for the controller, which records nothing of a study."""

    interrupted = False

    def __init__(self, progress: Callable[[str], None], counters: Counter[str]) -> None:
        self.assigned: list[int] = []
        self.problems: list[str] = []
        self._progress = progress
        self._counters = counters

    def tell(self, message: m.AnyMessage) -> None:
        if isinstance(message, m.Progress):
            self._progress(message.text)
        elif isinstance(message, m.Trouble):
            self.problems.append(message.text)
        elif isinstance(message, m.Closed):
            self._counters.update(message.counters)

    def ask(self, message: m.AnyMessage, reply: Any) -> Any:
        raise NotImplementedError("A provider's instance asks the controller nothing.")
