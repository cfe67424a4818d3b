"""The controller's side of a run: it alone writes the run's folder."""

import contextlib
import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from pytest_memorybench.core.provider import NAMESPACE
from pytest_memorybench.models.budget import Spend, added_up
from pytest_memorybench.runs import liveness
from pytest_memorybench.runs import messages as m
from pytest_memorybench.runs.folder import SUMMARY, SUMMARY_PAGE, RowLog, RunFolder
from pytest_memorybench.runs.manifest import Manifest, new_manifest
from pytest_memorybench.runs.resume import kept_namespaces, resumed
from pytest_memorybench.runs.rows import FullRow, RowKey
from pytest_memorybench.runs.saved import SavedRun, expected_keys, save_run
from pytest_memorybench.runs.settings import Settings

# The most that a `kill -9` can take from the manifest's record of ingests and spending.
_SAVE_SECONDS = 2.0


class Recorder:
    """Messages may arrive on any thread."""

    def __init__(self, settings: Settings, plan: m.Plan, run_id: str, command: Sequence[str], workers: int) -> None:
        self.budget = settings.budget()
        self._lock = threading.RLock()
        self._problems: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._out_of_quota: dict[str, str] = {}
        self._in_provider: dict[m.Unit, str] = {}
        self._killed_worker: set[m.Unit] = set()
        self._tickets: dict[int, str] = {}
        self._dead: set[str] = set()
        self._ended = False
        self._saved_at = time.monotonic()
        self._reuse = kept_namespaces(settings.reuse, plan) if settings.reuse else {}
        manifest = new_manifest(run_id, command, settings.root, settings.k, plan.subjects)
        manifest.workers, manifest.repeats, manifest.shard = workers, settings.repeats, settings.shard
        manifest.notes = list(plan.notes)
        if settings.sample:
            manifest.sample, manifest.seed = settings.sample, settings.seed
        default = settings.root / ".memorybench" / "runs" / f"{manifest.started:%Y%m%d-%H%M%S}-{run_id[-6:]}"
        self.folder = RunFolder(settings.resume or settings.out or default)
        self._log = RowLog(self.folder)
        with contextlib.ExitStack() as held:
            held.enter_context(liveness.writing_to(self.folder.path))
            held.enter_context(liveness.running(run_id))
            for earlier in {found["run"] for found in map(NAMESPACE.fullmatch, self._reuse.values()) if found}:
                # Another run may be searching them too, and hold the mark already.
                with contextlib.suppress(TimeoutError):
                    held.enter_context(liveness.running(earlier))
            self.manifest = self._reopen(manifest) if settings.resume else self.folder.claim(manifest)
            self._held = held.pop_all()
        self._subjects = {subject.key: subject for subject in self.manifest.results}
        self._narrowed = {
            planned.key
            for planned in plan.subjects
            if len(planned.questions) < len(self._subjects[planned.key].questions)
            or len(planned.tests) < len(self._subjects[planned.key].tests)
        }
        self._spent_before = [spend for subject in self.manifest.results for spend in subject.spending]
        if settings.keep:
            liveness.mark_kept(run_id)

    def handle(self, worker: str, message: m.AnyMessage, reply: Callable[[object], None]) -> None:
        with self._lock:
            match message:
                case m.Begin():
                    reply(self._begin(message))
                case m.Acquire():
                    self.budget.request(message.most_cost, lambda answer: self._grant(worker, answer, reply))
                case m.Settle():
                    self._tickets.pop(message.ticket or 0, None)
                    self.budget.settle(message.ticket, message.spend)
                case m.Stop():
                    self.budget.stop(message.reason)
                case _ if not self._ended:
                    self._record(worker, message)

    def stop(self, reason: str) -> None:
        with self._lock:
            self.budget.stop(reason)

    def add_problem(self, subject: tuple[str, str], text: str) -> None:
        with self._lock:
            if text not in self._problems[subject]:
                self._problems[subject].append(text)

    def tests_ended(self, key: tuple[str, str], unfinished: int) -> None:
        subject = self._subjects[key]
        subject.tested |= not unfinished and key not in self._narrowed
        if unfinished:
            self.add_problem(key, f"The run stopped before {unfinished} of its tests.")
        elif not subject.tested:
            self.add_problem(key, "Some of its tests have never run. Resume it with all that it first selected.")

    def worker_died(self, worker: str) -> None:
        with self._lock:
            self._dead.add(worker)
            self._killed_worker |= {unit for unit, owner in self._in_provider.items() if owner == worker}
            for ticket in [ticket for ticket, owner in self._tickets.items() if owner == worker]:
                del self._tickets[ticket]
                self.budget.settle(ticket, None)

    def has_error(self, key: RowKey) -> bool:
        return key in self._log.rows and self._log.rows[key].status == "error"

    def deselect(self, keys: Iterable[RowKey]) -> None:
        """Questions whose tests were all skipped before any search are not missing: the run is a selection."""
        with self._lock:
            for key in keys:
                if key not in self._log.rows:
                    self._subjects[key.dataset, key.provider].questions.pop(key.id, None)

    def finish(self, tests: Mapping[RowKey, Mapping[str, bool]]) -> SavedRun:
        """Write the rows in the dataset's order, with their tests' outcomes. Later messages are dropped."""
        with self._lock:
            self._ended = True
        wanted = [key for subject in self.manifest.results for key in expected_keys(subject, self.manifest.repeats)]

        def rows() -> Iterator[FullRow]:
            for row in self._log.full(key for key in wanted if key in self._log.rows):
                row.tests |= tests.get(row.key, {})
                yield row

        self._add_up_spending()
        return save_run(self.folder, self.manifest, self._log.rows, rows(), self._problems)

    def close(self) -> None:
        self._log.close()
        self._held.close()

    def _reopen(self, planned: Manifest) -> Manifest:
        manifest = resumed(self.folder, planned)
        with self.folder.writable():
            self._log.recover()
            self.folder.write_manifest(manifest)
            for name in (SUMMARY, SUMMARY_PAGE):
                (self.folder.path / name).unlink(missing_ok=True)
        return manifest

    def _begin(self, message: m.Begin) -> m.Begun:
        unit = message.unit
        if self._ended:
            return m.Begun(blocked="The run has ended.")
        keys = [RowKey(*unit.subject, question, unit.repeat) for question in message.questions]
        died = (
            f"The worker died while it ran {unit.provider} on {unit.history}." if unit in self._killed_worker else None
        )
        return m.Begun(
            saved=[self._log.line(key) for key in keys if key in self._log.rows],
            blocked=died or self._out_of_quota.get(unit.provider) or self.budget.stopped,
            reuse=self._reuse.get(unit),
            version=self._subjects[unit.subject].system.version,
        )

    def _grant(self, worker: str, answer: int | str, reply: Callable[[object], None]) -> None:
        if worker not in self._dead:
            if isinstance(answer, int):
                self._tickets[answer] = worker
            reply(answer)
        elif isinstance(answer, int):
            self.budget.settle(answer, None)

    def _record(self, worker: str, message: m.AnyMessage) -> None:
        try:
            match message:
                case m.Line():
                    self._log.append(message.line, message.pending)
                case m.Opening():
                    self._in_provider[message.unit] = worker
                case m.Ingested():
                    self._ingested(message)
                case m.Closed():
                    self._in_provider.pop(message.unit, None)
                    if record := self._subjects[message.unit.subject].histories.get(message.unit.name):
                        record.counters = message.counters
                case m.Trouble():
                    self._trouble(message)
            if time.monotonic() - self._saved_at > _SAVE_SECONDS:
                self._add_up_spending()
                self.folder.write_manifest(self.manifest)
                self._saved_at = time.monotonic()
        except OSError as error:
            reason = f"Cannot write to the run's folder: {error.strerror or error}. Make room, then resume the run."
            self.budget.stop(reason)
            for subject in self._subjects:
                self.add_problem(subject, reason)

    def _ingested(self, message: m.Ingested) -> None:
        subject = self._subjects[message.unit.subject]
        before = (subject.system.version, subject.system.deterministic)
        subject.histories[message.unit.name] = message.record
        subject.system.version = message.version
        subject.system.deterministic = message.deterministic and subject.system.deterministic is not False
        subject.system.details |= message.details
        # A resume may make no instance, and the gate needs to know this. Nor may a kept namespace be forgotten.
        if message.record.kept or before != (subject.system.version, subject.system.deterministic):
            self._saved_at = -math.inf

    def _trouble(self, message: m.Trouble) -> None:
        subject = self._subjects[message.unit.subject]
        if message.kind == "quota":
            self._out_of_quota[subject.provider] = message.text
            return
        if message.kind == "problem":
            self.add_problem(subject.key, message.text)
        # A resume forgets the problem, since the searches stand, but the warning stays.
        if message.text not in subject.warnings:
            subject.warnings.append(message.text)

    def _add_up_spending(self) -> None:
        totals: list[Spend] = added_up([*self._spent_before, *self.budget.totals()])
        for subject in self.manifest.results:
            subject.spending = [spend for spend in totals if (spend.dataset, spend.provider) == subject.key]
