"""The two ways from a worker to the controller: a call in one process, or a channel beside xdist's own.

A channel reaches remote workers too, and carries what a test report cannot: progress during a test, answers that
finish between tests, and leave to call a model.
"""

import contextlib
import itertools
import queue
import threading
from collections.abc import Callable
from typing import Any

import msgspec

from pytest_memorybench.core.errors import RunStopped
from pytest_memorybench.runs.encoding import encode
from pytest_memorybench.runs.messages import AnyMessage, Line

# A packet is a number and bytes. A positive number pairs a request with its reply.
NO_REPLY, ROW, PENDING_ROW, ASSIGN, INTERRUPT = 0, -1, -2, -3, -4
Packet = tuple[int, bytes]
Handler = Callable[[str, AnyMessage, Callable[[object], None]], None]

_MESSAGES = msgspec.json.Decoder(AnyMessage)


def unpack(packet: Packet) -> AnyMessage:
    number, payload = packet
    # A row is JSON already, and is most of the traffic.
    if number in (ROW, PENDING_ROW):
        return Line(payload, pending=number == PENDING_ROW)
    message: AnyMessage = _MESSAGES.decode(payload)
    return message


def send(channel: Any, number: int, payload: object) -> None:
    """Send to a peer that may have died."""
    with contextlib.suppress(OSError):
        channel.send((number, payload if isinstance(payload, bytes) else encode(payload)))


class LocalLink:
    def __init__(self, handler: Handler) -> None:
        self.interrupted = False
        self.assigned: list[int] = []
        self._handler = handler

    def tell(self, message: AnyMessage) -> None:
        self._handler("main", message, lambda _: None)

    def ask(self, message: AnyMessage, reply: Any) -> Any:
        replies: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._handler("main", message, replies.put)
        return replies.get()


class ChannelLink:
    def __init__(self, channel: Any) -> None:
        self.interrupted = False
        self.assigned: list[int] = []
        self._channel = channel
        self._closed = False
        self._numbers = itertools.count(1)
        self._waiting: dict[int, queue.SimpleQueue[bytes | None]] = {}
        # execnet does not keep two threads' writes apart on every kind of gateway.
        self._lock = threading.Lock()
        channel.setcallback(self._receive, endmarker=None)

    def tell(self, message: AnyMessage) -> None:
        with self._lock:
            if isinstance(message, Line):
                send(self._channel, PENDING_ROW if message.pending else ROW, message.line)
            else:
                send(self._channel, NO_REPLY, message)

    def ask(self, message: AnyMessage, reply: Any) -> Any:
        replies: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        with self._lock:
            number = next(self._numbers)
            self._waiting[number] = replies
            send(self._channel, number, message)
        payload = None if self._closed else replies.get()
        if payload is None:
            raise RunStopped("The controller is gone.")
        return msgspec.json.decode(payload, type=reply)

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
