"""Sharing the run's limits on model calls and cost with the other interpreter."""

import contextlib
import itertools
import queue
import threading
from collections.abc import Callable

from pytest_memorybench.core.errors import RunStopped
from pytest_memorybench.hosting.isolated.wire import Message, decode, encode
from pytest_memorybench.models.budget import Ledger, Spend, ticket_in

Send = Callable[[Message], None]


class AskingLedger:
    """The child's ledger, which asks the parent before each model call."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._numbers = itertools.count()
        self._waiting: dict[int, queue.SimpleQueue[int | str]] = {}

    def acquire(self, most_cost: float | None) -> int:
        number = next(self._numbers)
        answers = self._waiting[number] = queue.SimpleQueue()
        self._send({"ledger": "acquire", "number": number, "most_cost": most_cost})
        return ticket_in(answers.get())

    def settle(self, ticket: int | None, spend: Spend | None) -> None:
        self._send({"ledger": "settle", "ticket": ticket, "spend": encode(spend)})

    def stop(self, reason: str) -> None:
        self._send({"ledger": "stop", "reason": reason})

    def receive(self, message: Message) -> None:
        self._waiting.pop(message["number"]).put(message["answer"])


class AnsweringLedger:
    """The parent's end, which answers a child's requests from the run's ledger."""

    def __init__(self, ledger: Ledger, send: Send) -> None:
        self._ledger, self._send = ledger, send
        self._held: set[int] = set()
        self._ended = False
        self._lock = threading.Lock()

    def receive(self, message: Message) -> None:
        if message["ledger"] == "acquire":
            # The wait may end only through a later message of the same child.
            threading.Thread(target=self._acquire, args=(message,), daemon=True).start()
        elif message["ledger"] == "settle":
            with self._lock:
                self._held.discard(message["ticket"])
            self._ledger.settle(message["ticket"], decode(message["spend"]))
        else:
            self._ledger.stop(message["reason"])

    def end(self) -> None:
        """Hand back the tickets of a child that is gone, or the other callers would wait for them."""
        with self._lock:
            self._ended = True
            held, self._held = self._held, set()
        for ticket in held:
            self._ledger.settle(ticket, None)

    def _acquire(self, message: Message) -> None:
        answer: int | str
        try:
            answer = self._ledger.acquire(message["most_cost"])
        except RunStopped as stopped:
            answer = str(stopped)
        else:
            with self._lock:
                self._held.add(answer)
            if self._ended:
                self.end()
        with contextlib.suppress(OSError, ValueError):
            self._send({"ledger": "answer", "number": message["number"], "answer": answer})
