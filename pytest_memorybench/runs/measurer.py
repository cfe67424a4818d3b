"""Measuring a history: ingest it, search its questions one at a time, and let their answers overlap."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import msgspec

from pytest_memorybench.core.errors import MemorybenchError, ProviderError, RunStopped, Unavailable
from pytest_memorybench.core.loading import describe_exception
from pytest_memorybench.core.question import History
from pytest_memorybench.core.secrets import redact
from pytest_memorybench.core.types import Memory
from pytest_memorybench.datasets.base import Dataset
from pytest_memorybench.runs import messages as m
from pytest_memorybench.runs.filling import blank_row, context_of, fill_answer, fill_search, fill_verdict
from pytest_memorybench.runs.handle import ProviderHung
from pytest_memorybench.runs.ingest import LiveProvider, Maker
from pytest_memorybench.runs.rows import FullRow, RowEncoder, are_traceable
from pytest_memorybench.runs.settings import Settings
from pytest_memorybench.scoring.tracing import Tracer

if TYPE_CHECKING:
    from pytest_memorybench.runs.context import Turns
    from pytest_memorybench.runs.examiner import Examiner

_NOT_ANSWERED = "The run ended before this question was answered and judged."
_RESUMED_MIDWAY = (
    "A history was ingested again for its remaining questions. If a search changes what this provider holds, "
    "they may score otherwise than in an unbroken run."
)


@dataclass
class Job:
    """What the selected tests want of one unit."""

    unit: m.Unit
    dataset: Dataset
    questions: set[str] = field(default_factory=set)
    examiner: "Examiner | None" = None
    # A test uses the instance itself, so it stays open after the searches.
    holds_provider: bool = False
    # Why the provider cannot run here.
    unavailable: str | None = None


@dataclass
class Measurement:
    """A unit's rows by question id. Their searches are done, and their answers may still be on the way."""

    rows: dict[str, FullRow] = field(default_factory=dict)
    answers: dict[str, Future[None]] = field(default_factory=dict)
    traceable: bool = True
    provider: LiveProvider | None = None
    # Why there is no instance to give to a test.
    provider_error: str | None = None

    def close(self) -> None:
        provider, self.provider = self.provider, None
        if provider is not None:
            provider.close()


class Measurer:
    def __init__(self, settings: Settings, link: m.Link, run_id: str) -> None:
        self._settings = settings
        self._link = link
        self._run_id = run_id
        self._encode = RowEncoder()
        # More threads than calls, so that a call can start while another's answer is being scored.
        self._pool = ThreadPoolExecutor(settings.concurrency * 3 // 2, thread_name_prefix="memorybench-answer")
        self._unfinished: set[Future[None]] = set()
        self._lock = threading.Lock()

    @property
    def backlog(self) -> int:
        """Answers that are waiting or in flight."""
        with self._lock:
            return len(self._unfinished)

    def measure(self, job: Job, maker: Maker) -> Measurement:
        history = job.dataset.load(job.unit.history)
        tracer = Tracer(history.sessions)
        questions = [question for question in history.questions if question.id in job.questions]
        begun: m.Begun = self._link.ask(m.Begin(job.unit, [question.id for question in questions]), m.Begun)
        self._encode = RowEncoder()
        saved = {row.id: row for row in (msgspec.json.decode(line, type=FullRow) for line in begun.saved)}
        measurement = Measurement({q.id: saved.get(q.id) or blank_row(job.unit, q, tracer) for q in questions})
        rows = [row for row in measurement.rows.values() if row.status != "ok"]
        for row in rows:
            row.status, row.error = "error", _NOT_ANSWERED
        if job.unavailable or begun.blocked:
            measurement.provider_error = job.unavailable or begun.blocked
            self._give_up(rows, str(measurement.provider_error), "skipped" if job.unavailable else "error")
        elif job.holds_provider or any(map(self._needs_provider, rows)):
            self._use_provider(job, maker, history, tracer, begun, measurement, rows)
        measurement.traceable = are_traceable(measurement.rows.values())
        ready = [row for row in rows if not self._needs_provider(row)]
        if job.examiner is not None and not (job.unavailable or begun.blocked):
            self._start_answers(job, job.examiner, tracer, measurement, ready)
        return measurement

    def finish(self, cancel: bool) -> None:
        """Wait for the answers. With `cancel`, only for those in flight, which are paid for and so are kept."""
        self._pool.shutdown(cancel_futures=cancel)

    def _needs_provider(self, row: FullRow) -> bool:
        return row.retrieved is None or (self._settings.answerer == "provider" and row.answer is None)

    def _use_provider(
        self,
        job: Job,
        maker: Maker,
        history: History,
        tracer: Tracer,
        begun: m.Begun,
        measurement: Measurement,
        rows: Sequence[FullRow],
    ) -> None:
        provider = measurement.provider = LiveProvider(job.unit, self._settings, self._link)
        keep_open = False
        try:
            provider.open(maker, history, self._run_id, begun)
            missing = [row for row in rows if row.retrieved is None]
            if 0 < len(missing) < len(measurement.rows) and not provider.deterministic:
                self._link.tell(m.Trouble(job.unit, _RESUMED_MIDWAY, "warning"))
            self._search_all(job, provider, tracer, missing)
            if job.examiner is not None and self._settings.answerer == "provider":
                self._ask_provider(provider, [row for row in rows if row.retrieved is not None and row.answer is None])
            keep_open = job.holds_provider
        except MemorybenchError as error:
            skipped = isinstance(error, Unavailable)
            reason = measurement.provider_error = str(error) if skipped else f"{_who(job.unit)}: {error}"
            if isinstance(error, RunStopped):
                self._link.tell(m.Trouble(job.unit, str(error), "quota"))
            left = [row for row in rows if row.error == _NOT_ANSWERED and self._needs_provider(row)]
            self._give_up(left, reason, "skipped" if skipped else "error")
        finally:
            if not keep_open:
                measurement.close()

    def _search_all(self, job: Job, provider: LiveProvider, tracer: Tracer, rows: Sequence[FullRow]) -> None:
        k = self._settings.k
        for number, row in enumerate(rows, 1):
            assert row.question is not None
            with self._one_question(row), provider.doing("search", f"searching {number}/{len(rows)}"):
                memories = provider.handle.search(row.question.query, k)
                row.timings["search"] = provider.handle.seconds
                fill_search(row, memories, tracer, k, job.dataset.rules)
                if job.examiner is None:
                    row.status, row.error = "ok", None
                self._link.tell(m.Line(self._encode(row), pending=job.examiner is not None))

    def _ask_provider(self, provider: LiveProvider, rows: Sequence[FullRow]) -> None:
        for number, row in enumerate(rows, 1):
            assert row.question is not None
            with self._one_question(row), provider.doing("answer", f"answering {number}/{len(rows)}"):
                row.answer = provider.handle.answer(row.question.query)
                row.timings["answer"] = provider.handle.seconds
                self._link.tell(m.Line(self._encode(row), pending=True))

    @contextlib.contextmanager
    def _one_question(self, row: FullRow) -> Iterator[None]:
        """An error spoils this question alone, unless it leaves the instance stuck."""
        try:
            yield
        except ProviderHung:
            raise
        except ProviderError as error:
            self._give_up([row], f"{row.provider}: {error}", "error")

    def _give_up(self, rows: Sequence[FullRow], reason: str, status: Literal["error", "skipped"]) -> None:
        for row in rows:
            row.status, row.error = status, reason
            self._link.tell(m.Line(self._encode(row)))

    def _start_answers(
        self, job: Job, examiner: "Examiner", tracer: Tracer, measurement: Measurement, rows: Sequence[FullRow]
    ) -> None:
        if rows and all(row.metrics["empty"] for row in rows):
            self._link.tell(m.Progress(f"Warning: {_who(job.unit)}: every search was empty. Answers come next."))
        for row in rows:
            memories, turns = context_of(row.retrieved or (), tracer)
            future = self._pool.submit(self._answer, job.unit, row, examiner, memories, turns, measurement.traceable)
            measurement.answers[row.id] = future
            with self._lock:
                self._unfinished.add(future)
            future.add_done_callback(self._done)

    def _answer(
        self, unit: m.Unit, row: FullRow, examiner: "Examiner", memories: list[Memory], turns: "Turns", traceable: bool
    ) -> None:
        from pytest_memorybench.runs.answering import adapted_requests

        phase = "The answerer"
        try:
            if row.answer is None:
                fill_answer(row, examiner, memories, turns)
            phase = "The judge"
            fill_verdict(row, examiner, memories, traceable)
            row.status, row.error = "ok", None
        except RunStopped as error:
            row.error = redact(str(error))
        except Exception as error:
            row.error = f"{phase} failed: {redact(describe_exception(error))}"
        self._link.tell(m.Line(self._encode(row)))
        for warning in (*examiner.warnings, *adapted_requests(self._settings)):
            self._link.tell(m.Trouble(unit, warning, "warning"))

    def _done(self, future: Future[None]) -> None:
        with self._lock:
            self._unfinished.discard(future)


def _who(unit: m.Unit) -> str:
    return f"{unit.provider} on {unit.history}"
