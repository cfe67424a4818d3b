"""The life of one provider instance: made for a history, filled, and taken down again."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pytest_memorybench.core.errors import MemorybenchError, ProviderError
from pytest_memorybench.core.provider import new_namespace
from pytest_memorybench.core.question import History
from pytest_memorybench.core.secrets import redact
from pytest_memorybench.core.types import Query
from pytest_memorybench.models import runtime
from pytest_memorybench.models.budget import Spend
from pytest_memorybench.runs import messages as m
from pytest_memorybench.runs.calls import Caller
from pytest_memorybench.runs.handle import ProviderHandle, ProviderHung
from pytest_memorybench.runs.manifest import HistoryRecord
from pytest_memorybench.runs.settings import Settings

_FIRST_PROGRESS_SECONDS = 2.0
_LONGEST_SILENCE_SECONDS = 30.0
_USAGE_NAMES = {
    "calls": ("calls",),
    "input_tokens": ("input_tokens", "prompt_tokens"),
    "output_tokens": ("output_tokens", "completion_tokens"),
}


@dataclass(frozen=True)
class Maker:
    """How to make a provider's instances, and where to call them."""

    create: Callable[[str], Any]
    caller: Caller
    list_namespaces: Callable[[], Any] | None = None


class LiveProvider:
    """Holds one history for one provider. `close` must follow `open`, whatever that raised."""

    def __init__(self, unit: m.Unit, settings: Settings, link: m.Link) -> None:
        self.deterministic = False
        self._handle: ProviderHandle | None = None
        self._unit = unit
        self._settings = settings
        self._link = link
        self._kept = False
        self._hung = False
        self._used = dict.fromkeys(_USAGE_NAMES, 0)
        self._doing = "starting"
        self._phase = "ingest"
        self._started = time.monotonic()
        self._pause = _FIRST_PROGRESS_SECONDS
        self._next_progress = self._started + self._pause

    @property
    def handle(self) -> ProviderHandle:
        assert self._handle is not None
        return self._handle

    def open(self, maker: Maker, history: History, run_id: str, begun: m.Begun) -> None:
        self._link.tell(m.Opening(self._unit))
        self._kept = begun.reuse is not None
        namespace = begun.reuse or new_namespace(run_id)
        with self.doing("ingest", "starting"):
            self._handle = ProviderHandle(maker.create, namespace, self._settings.timeout, maker.caller, self._tick)
            version = self.handle.attribute("version")
        version = None if version is None else redact(str(version))
        if begun.version is not None and version != begun.version:
            raise ProviderError(f"Its version was {begun.version} earlier in this run, and is {version} now.")
        if begun.reuse:
            self._check_reused(maker, history)
        seconds = None if begun.reuse else self._ingest(history)
        persistent = self.handle.has("delete")
        self._kept = persistent and (self._kept or self._settings.keep)
        if self._settings.keep and not persistent:
            self._report("Nothing was kept: the provider has no delete(), so its store ends with the run.", "warning")
        record = HistoryRecord(namespace=namespace, ingest_seconds=seconds, kept=self._kept)
        self.deterministic = self.handle.attribute("deterministic") is True
        self._link.tell(m.Ingested(self._unit, record, version, self.deterministic, self.handle.internal("details")))

    @contextlib.contextmanager
    def doing(self, phase: str, step: str) -> Iterator[None]:
        """Name the calls in the block, for progress lines and for the account that they are charged to."""
        if phase != self._phase:
            self._charge_usage()
        self._phase, self._doing = phase, step
        self._tick()
        try:
            with runtime.charging(runtime.Account(*self._unit.subject, phase)):
                yield
        except ProviderHung:
            self._hung = True
            raise

    def close(self) -> None:
        """A failure here spoils no score, but it may hide a lost write, so the result is incomplete."""
        counters: dict[str, float] = {}
        if self._handle is not None:
            self._handle.waiting = lambda: None
            try:
                self._charge_usage()
                if not self._hung:
                    with contextlib.suppress(MemorybenchError):
                        counters = self._handle.internal("counters")
                self._handle.close(delete=not self._kept)
            except MemorybenchError as error:
                self._report(str(error), "problem")
            self._handle = None
        self._link.tell(m.Closed(self._unit, counters))

    def _ingest(self, history: History) -> float:
        seconds = 0.0
        for number, session in enumerate(history.sessions, 1):
            with self.doing("ingest", f"ingesting session {number}/{len(history.sessions)}"):
                self.handle.add(session)
            seconds += self.handle.seconds
        with self.doing("ingest", "waiting until all is searchable"):
            self.handle.ready()
        return seconds + self.handle.seconds

    def _check_reused(self, maker: Maker, history: History) -> None:
        """The namespace must be listed, and texts from the history's start and end must still find something."""
        gone = ProviderError("The memories that --mb-reuse names are no longer there. Run without it to ingest again.")
        with self.doing("search", "checking the kept memories"):
            listing = maker.list_namespaces
            if listing and self.handle.namespace not in self.handle.call("namespaces", listing):
                raise gone
            spoken = [session for session in history.sessions if any(turn.text.strip() for turn in session.turns)]
            probes = [max((turn.text for turn in session.turns), key=len) for session in spoken[:1] + spoken[-1:]]
            if not all(self.handle.search(Query(text[:300], None), 1) for text in probes):
                raise gone

    def _charge_usage(self) -> None:
        """Put what the provider has used since the last phase on this phase's account."""
        if self._handle is None or self._hung:
            return
        try:
            usage = self._handle.usage()
        except MemorybenchError as error:
            self._report(str(error), "problem")
            return
        if not usage:
            return
        added: dict[str, int | None] = {}
        for name, spellings in _USAGE_NAMES.items():
            total = next((usage[key] for key in spellings if type(usage.get(key)) is int), None)
            added[name] = None if total is None else total - self._used[name]
            self._used[name] = total or 0
        if all(amount is None for amount in added.values()):
            self._report("usage() gave none of calls, input_tokens and output_tokens, so it was ignored.", "warning")
        elif any(added.values()):
            runtime.current().ledger.settle(None, self._spend(redact(str(usage.get("model") or "unknown")), added))

    def _spend(self, model: str, added: Mapping[str, int | None]) -> Spend:
        read, written = added["input_tokens"], added["output_tokens"]
        terms = self._settings.models.get(model, runtime.ModelTerms())
        cost = None
        if not (read is None or written is None or terms.input_price is None or terms.output_price is None):
            cost = (read * terms.input_price + written * terms.output_price) / 1e6
        return Spend(*self._unit.subject, self._phase, model, added["calls"] or 0, 0, read, written, cost)

    def _report(self, text: str, kind: str) -> None:
        self._link.tell(m.Trouble(self._unit, text, kind))

    def _tick(self) -> None:
        if self._link.interrupted:
            raise KeyboardInterrupt
        if (moment := time.monotonic()) >= self._next_progress:
            self._pause = min(2 * self._pause, _LONGEST_SILENCE_SECONDS)
            self._next_progress = moment + self._pause
            where = f"{self._unit.provider}, {self._unit.dataset} {self._unit.name}"
            self._link.tell(m.Progress(f"{where}: {self._doing} ({moment - self._started:.0f} s)"))
