"""What a process that measures says to the one that records. In a serial run they are the same process."""

from typing import Any, NamedTuple, Protocol, TypeVar

import msgspec

from pytest_memorybench.core.errors import RunStopped
from pytest_memorybench.models.budget import Spend
from pytest_memorybench.runs.manifest import HistoryRecord, Subject

_T = TypeVar("_T")


class Unit(NamedTuple):
    """One history for one provider: ingested once, on one worker."""

    dataset: str
    provider: str
    history: str
    repeat: int

    @property
    def subject(self) -> tuple[str, str]:
        return self.dataset, self.provider

    @property
    def name(self) -> str:
        return self.history if self.repeat == 1 else f"{self.history}#{self.repeat}"


class Message(msgspec.Struct, tag=True):
    pass


class Hello(Message):
    """Answered with a `Welcome`."""


class Welcome(msgspec.Struct):
    """The controller's settings, unresolved, so that a worker on another machine reads paths in its own folders."""

    run_id: str
    workers: int
    given: dict[str, Any]
    table: dict[str, Any]
    # Under `--mb-only=lost`: the dataset, provider and id of each question to run.
    only: list[tuple[str, str, str]] | None = None
    error: str | None = None


class Refusal(Message):
    """A wrong flag, name or file, found while collecting."""

    error: str


class Case(NamedTuple):
    """One collected test."""

    unit: int
    question: str
    test: str


class Plan(Message):
    """All that was collected."""

    subjects: list[Subject]
    units: list[Unit]
    # By pytest's node id.
    cases: dict[str, Case]
    notes: list[str]


class Begin(Message):
    """Answered with a `Begun`."""

    unit: Unit
    questions: list[str]


class Begun(msgspec.Struct):
    # Lines that an earlier attempt, or a worker that died, left for this unit.
    saved: list[bytes] = []
    # Why nothing more may be measured.
    blocked: str | None = None
    # The kept namespace to search, in place of an ingest.
    reuse: str | None = None
    # The version that the provider had earlier in this run.
    version: str | None = None


class Opening(Message):
    """The provider is about to be called: if the worker dies from here to `Closed`, the unit is not tried again."""

    unit: Unit


class Ingested(Message):
    unit: Unit
    record: HistoryRecord
    version: str | None
    deterministic: bool
    details: dict[str, Any]


class Closed(Message):
    unit: Unit
    counters: dict[str, float]


class Line(Message):
    """A row. A pending one still waits for its answer."""

    line: bytes
    pending: bool = False


class Trouble(Message):
    """Something that belongs to no single question."""

    unit: Unit
    text: str
    # "warning" only informs, "problem" makes the result incomplete, and "quota" also ends this provider's run.
    kind: str


class Progress(Message):
    text: str


class Acquire(Message):
    """Answered with a ticket, or the reason why there is none."""

    most_cost: float


class Settle(Message):
    ticket: int | None
    spend: Spend | None


class Stop(Message):
    reason: str


class Goodbye(Message):
    """This worker has nothing more to send."""


AnyMessage = (
    Hello | Refusal | Plan | Begin | Opening | Ingested | Closed | Line | Trouble | Progress | Acquire | Settle | Stop
) | Goodbye


class Link(Protocol):
    """The way to the controller. Any thread may use it."""

    # The controller is gone or was interrupted, so work should end as after Ctrl-C.
    interrupted: bool
    # The units that this worker has been given, in order.
    assigned: list[int]

    def tell(self, message: AnyMessage) -> None: ...

    def ask(self, message: AnyMessage, reply: type[_T] | Any) -> _T: ...


class LinkedLedger:
    """The controller's budget."""

    def __init__(self, link: Link) -> None:
        self._link = link

    def acquire(self, most_cost: float) -> int:
        answer: int | str = self._link.ask(Acquire(most_cost), int | str)
        if isinstance(answer, str):
            raise RunStopped(answer)
        return answer

    def settle(self, ticket: int | None, spend: Spend | None) -> None:
        self._link.tell(Settle(ticket, spend))

    def stop(self, reason: str) -> None:
        self._link.tell(Stop(reason))
