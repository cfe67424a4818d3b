"""Calling one provider several times at once, for one that declares `concurrent_searches`."""

import asyncio
import contextlib
import contextvars
import inspect
import math
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pytest_memorybench.hosting.callers import (
    GRACE_SECONDS,
    POLL_SECONDS,
    Caller,
    Raised,
    begin_call,
    timed_await,
)
from pytest_memorybench.hosting.watch import TimedOut

_Outcome = tuple[Any, float] | Raised


class Overlap:
    """A context manager. Calls start in order on `lanes` threads; what they await shares the caller's event loop."""

    def __init__(self, caller: Caller, functions: Sequence[Callable[[], Any]], lanes: int) -> None:
        self._caller, self._loop = caller, caller.loop
        self._count = len(functions)
        self._waiting = deque(enumerate(functions))
        self._started: dict[int, float] = {}
        self._done: queue.SimpleQueue[tuple[int, _Outcome]] = queue.SimpleQueue()
        self._looping = _thread(self._loop.run_forever)
        self._lanes = [_thread(self._work) for _ in range(min(lanes, self._count))]

    def __enter__(self) -> "Overlap":
        for thread in (self._looping, *self._lanes):
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._waiting.clear()
        deadline = time.monotonic() + GRACE_SECONDS
        for lane in self._lanes:
            lane.join(max(0, deadline - time.monotonic()))
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._looping.join(GRACE_SECONDS)
        if any(thread.is_alive() for thread in (self._looping, *self._lanes)):
            self._caller.abandoned = True

    def outcomes(self, limit: float, waiting: Callable[[], None]) -> Iterator[_Outcome]:
        """In the order of the calls, each result with its seconds. Raises `TimedOut` for one that passes `limit`."""
        early: dict[int, _Outcome] = {}
        for number in range(self._count):
            while number not in early:
                waiting()
                if time.monotonic() - self._started.get(number, math.inf) > limit and self._done.empty():
                    raise TimedOut
                with contextlib.suppress(queue.Empty):
                    early.update([self._done.get(timeout=POLL_SECONDS)])
            yield early.pop(number)

    def _work(self) -> None:
        while True:
            try:
                number, function = self._waiting.popleft()
            except IndexError:
                return
            self._started[number] = time.monotonic()
            try:
                result, seconds = begin_call(function)
                if inspect.isawaitable(result):
                    result, awaited = asyncio.run_coroutine_threadsafe(timed_await(result), self._loop).result()
                    seconds += awaited
                self._done.put((number, (result, seconds)))
            except BaseException as error:
                self._done.put((number, Raised(error)))


def _thread(work: Callable[[], None]) -> threading.Thread:
    return threading.Thread(target=contextvars.copy_context().run, args=(work,), name="memorybench-search", daemon=True)
