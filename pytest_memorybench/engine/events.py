"""What the engine tells whoever records a run. Under xdist the two are in different processes."""

import queue
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

import msgspec

from pytest_memorybench.models.budget import Budget, Spend, ticket_in
from pytest_memorybench.storage.manifest import HistoryRecord, RecordedCalls, ResultRecord

_Reply = TypeVar("_Reply")


class Unit(NamedTuple):
    """One history for one provider: ingested once, on one worker."""

    dataset: str
    provider: str
    history: str
    repeat: int

    @property
    def result_key(self) -> tuple[str, str]:
        return self.dataset, self.provider

    @property
    def name(self) -> str:
        return self.history if self.repeat == 1 else f"{self.history}#{self.repeat}"


class Plan(msgspec.Struct):
    """What is to be measured: a record for each result, and the units in the order in which they run."""

    results: list[ResultRecord]
    units: list[Unit]
    notes: list[str]
    # By dataset, its `DatasetRequest` as plain data.
    requests: dict[str, dict[str, Any]] = {}
    # Digests of the code that has been imported so far.
    code: dict[str, str] = {}
    # The positions of the units that may search the ingest of the unit before them, on the same worker.
    following: list[int] = []


class Event(msgspec.Struct, tag=True):
    """A message from a worker to whoever records the run."""


class Begin(Event):
    """A unit is about to be measured. Answered with `Begun`."""

    unit: Unit
    questions: list[str]


class Begun(msgspec.Struct):
    """The reply to `Begin`: what is already known of the unit, and whether to measure it."""

    # Rows that an earlier attempt, or a worker that died, left for this unit.
    saved: list[bytes] = []
    # Why nothing more may be measured.
    blocked: str | None = None
    # Why this unit is no longer needed. Its questions get no rows.
    unwanted: str | None = None
    # The kept namespace to search, in place of an ingest.
    reuse: str | None = None
    # The version that the provider had earlier in this run.
    version: str | None = None


class Opening(Event):
    """The provider is about to be called. If the worker dies before `Closed`, the unit is not tried again."""

    unit: Unit


class Ingested(Event):
    """The sessions that were added so far are all searchable."""

    unit: Unit
    record: HistoryRecord
    version: str | None
    deterministic: bool
    details: dict[str, Any]
    shared_texts: list[str]


class Imported(Event):
    """The provider has loaded more of the project's code."""

    code: dict[str, str]


class Closed(Event):
    """A unit's provider has been closed."""

    unit: Unit
    counters: dict[str, float]
    calls: RecordedCalls | None = None
    # By file, the recorded replies that were given out. Only where the others are to be dropped.
    used: dict[str, list[str]] = {}


class Line(Event):
    """An encoded row, for the run's folder. A pending one still waits for its answer."""

    line: bytes
    pending: bool = False


class Trouble(Event):
    """A warning or a failure that belongs to no single question."""

    unit: Unit
    text: str
    # A warning only informs. A problem makes the result incomplete. A spent quota ends this provider's run.
    kind: Literal["warning", "problem", "quota"]


class Progress(Event):
    """A line of progress for the terminal."""

    text: str


class Acquire(Event):
    """Asks the budget to permit a model call. Answered with a ticket, or with the reason why there is none."""

    most_cost: float | None


class Settle(Event):
    """Returns a ticket to the budget, with what the call spent."""

    ticket: int | None
    spend: Spend | None


class Stop(Event):
    """No further model call may start."""

    reason: str


class Link(Protocol):
    """Carries events to whoever records them. Any thread may use it."""

    # The other end is gone or was interrupted, so work should end as after Ctrl-C.
    interrupted: bool

    def tell(self, event: Event) -> None: ...

    def ask(self, event: Event, reply: type[_Reply] | Any) -> _Reply: ...


class LocalLink:
    """A link within one process."""

    def __init__(self, handle: Callable[[str, Event, Callable[[object], None]], None]) -> None:
        self.interrupted = False
        self._handle = handle

    def tell(self, event: Event) -> None:
        self._handle("main", event, lambda _: None)

    def ask(self, event: Event, reply: Any) -> Any:
        replies: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._handle("main", event, replies.put)
        return replies.get()


class LinkedLedger:
    """The budget at the other end of a link."""

    def __init__(self, link: Link) -> None:
        self._link = link

    def acquire(self, most_cost: float | None) -> int:
        return ticket_in(self._link.ask(Acquire(most_cost), int | str))

    def settle(self, ticket: int | None, spend: Spend | None) -> None:
        self._link.tell(Settle(ticket, spend))

    def stop(self, reason: str) -> None:
        self._link.tell(Stop(reason))


BudgetEvent = Acquire | Settle | Stop


class TicketDesk:
    """The budget's end of the links: it permits model calls, and takes back the tickets of a dead worker."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._holders: dict[int, str] = {}
        self._dead: set[str] = set()

    def handle(self, worker: str, event: BudgetEvent, reply: Callable[[object], None]) -> None:
        match event:
            case Acquire():
                self._budget.request(event.most_cost, lambda answer: self._grant(worker, answer, reply))
            case Settle():
                self._holders.pop(event.ticket or 0, None)
                self._budget.settle(event.ticket, event.spend)
            case Stop():
                self._budget.stop(event.reason)

    def worker_died(self, worker: str) -> None:
        self._dead.add(worker)
        for ticket in [ticket for ticket, holder in self._holders.items() if holder == worker]:
            del self._holders[ticket]
            self._budget.settle(ticket, None)

    def _grant(self, worker: str, answer: int | str, reply: Callable[[object], None]) -> None:
        if worker not in self._dead:
            if isinstance(answer, int):
                self._holders[answer] = worker
            reply(answer)
        elif isinstance(answer, int):
            self._budget.settle(answer, None)
