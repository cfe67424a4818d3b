"""A worker's link to the controller under xdist: a channel beside xdist's own, and the events that only pytest has.

A channel reaches remote workers too, and carries what a test report cannot: progress during a test, answers that
finish between tests, and leave to call a model.
"""

import contextlib
import functools
import itertools
import operator
import queue
import threading
from typing import Any, NamedTuple

import msgspec

from pytest_memorybench.core.errors import RunStopped
from pytest_memorybench.core.scored import DataHashes
from pytest_memorybench.engine import events
from pytest_memorybench.support.encoding import encode
from pytest_memorybench.support.errors import UsageError

# A packet is a number and bytes. A positive number pairs a request with its reply.
NO_REPLY, ROW, PENDING_ROW, ASSIGN, INTERRUPT = 0, -1, -2, -3, -4
Packet = tuple[int, bytes]
# The attribute of a call's report that says an assertion failed. It travels with the report under xdist.
MISSED = "memorybench_missed"
# And the one that says a test was skipped after it had seen its result.
DECLINED = "memorybench_declined"
# And the one that says the report is of a subtest, which counts only through its test.
SUBTEST = "memorybench_subtest"


class Hello(events.Event):
    """A worker's first event. Answered with a `Welcome`."""


class Welcome(msgspec.Struct):
    """The controller's settings, unresolved, so that a worker on another machine reads paths in its own folders."""

    run_id: str
    workers: int
    given: dict[str, Any]
    table: dict[str, Any]
    # Under `--mb-only`: the dataset, provider and id of each question to run.
    only: list[tuple[str, str, str]] | None = None
    error: str | None = None
    # This run only replays another, and so runs no test without a dataset.
    is_replay: bool = False
    # Only for a remote worker: the project's folder on the controller, the working folder from there, and its files.
    root: str = ""
    cwd: str = ""
    files: list[str] = []


class Inventory(events.Event):
    """A remote worker's code, packages and data, for the controller to compare with its own."""

    files: list[str]
    modules: list[str]
    # What must be on both machines. The rest is compared only where both have it.
    required: list[str]
    found: dict[str, str]


class Consult(events.Event):
    """Asks what a provider's baselines hold of a dataset, which these fields stand for. Answered with `Held`."""

    provider: str
    label: str
    data_hash: str
    total: int
    hashes: DataHashes


class Filing(events.Event):
    """A remote worker reads or writes a recording: the arguments of `Shelf.serve`."""

    action: Any
    name: str
    lines: list[bytes]


class Refusal(events.Event):
    """Reports a wrong flag, name or file that a worker found while collecting."""

    error: str


class PlannedTest(NamedTuple):
    """A collected test: its unit's position in the plan, its question, and its names in a baseline."""

    # Its place among the plan's units.
    unit: int
    question: str
    name: str
    # The name with its file's, or without, whichever `name` is not.
    other_name: str


class Collected(events.Event):
    """What a worker has collected: the plan, and its tests by node id."""

    plan: events.Plan
    # By pytest's node id.
    tests: dict[str, PlannedTest]


class Goodbye(events.Event):
    """This worker has nothing more to send."""


_EVENTS: msgspec.json.Decoder[Any] = msgspec.json.Decoder(functools.reduce(operator.or_, events.Event.__subclasses__()))


def unpack(packet: Packet) -> events.Event:
    number, payload = packet
    # A row is JSON already, and is most of the traffic.
    if number in (ROW, PENDING_ROW):
        return events.Line(payload, pending=number == PENDING_ROW)
    event: events.Event = _EVENTS.decode(payload)
    return event


def send(channel: Any, number: int, payload: object) -> None:
    """Send to a peer that may have died."""
    with contextlib.suppress(OSError):
        channel.send((number, payload if isinstance(payload, bytes) else encode(payload)))


def keep_writes_apart(gateway: Any) -> None:
    """Have threads take turns to send. On a socket, execnet lets a long message be cut by another, such as xdist's."""
    lock, write = threading.RLock(), gateway._io.write

    def in_turn(data: bytes) -> None:
        with lock:
            write(data)

    gateway._io.write = in_turn


class ChannelLink:
    """A worker's link to the controller, over an execnet channel."""

    def __init__(self, channel: Any) -> None:
        self.interrupted = False
        # The units that this worker has been given, in order.
        self.assigned: list[int] = []
        self._channel = channel
        self._closed = False
        self._numbers = itertools.count(1)
        self._waiting: dict[int, queue.SimpleQueue[bytes | None]] = {}
        keep_writes_apart(channel.gateway)
        channel.setcallback(self._receive, endmarker=None)

    def tell(self, event: events.Event) -> None:
        if isinstance(event, events.Line):
            send(self._channel, PENDING_ROW if event.pending else ROW, event.line)
        else:
            send(self._channel, NO_REPLY, event)

    def ask(self, event: events.Event, reply: Any) -> Any:
        replies: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        number = next(self._numbers)
        self._waiting[number] = replies
        send(self._channel, number, event)
        payload = None if self._closed else replies.get()
        if payload is None:
            raise RunStopped("The controller is gone.")
        return msgspec.json.decode(payload, type=reply)

    def fetch(self, event: events.Event, reply: Any) -> Any:
        """Ask for something on the controller's disk. If that cannot be read or written, the error is raised here."""
        if isinstance(answer := self.ask(event, reply | str), str):
            raise UsageError(answer)
        return answer

    def _receive(self, packet: Packet | None) -> None:
        if packet is None:
            self._closed = self.interrupted = True
            for replies in list(self._waiting.values()):
                replies.put(None)
        elif packet[0] == INTERRUPT:
            self.interrupted = True
        elif packet[0] == ASSIGN:
            self.assigned.append(int(packet[1]))
        else:
            self._waiting.pop(packet[0]).put(packet[1])
