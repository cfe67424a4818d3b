"""Calling a provider's methods, sync or async, with a time limit."""

import abc
import asyncio
import contextlib
import contextvars
import inspect
import math
import os
import queue
import signal
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from typing import Any, TypeAlias, TypeVar

from pytest_memorybench.hosting.unfinished import new_loop
from pytest_memorybench.support.variables import outside_pytest

_Result = TypeVar("_Result")
_Outcome: TypeAlias = "tuple[Any, float] | Raised"
_POLL_SECONDS = 0.25
_GRACE_SECONDS = 2.0
_INTERRUPTIONS = 10
# A signal that neither pytest nor its common plugins use. Windows has none.
_ALARM = getattr(signal, "SIGUSR2", None)


class CallTimedOut(BaseException):
    """A call passed its limit. Not an `Exception`, so that a provider's own retry loop cannot swallow it."""


class _Deadline:
    """The deadline of a call on another thread. Once given up, its next start or end raises `CallTimedOut`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._ends = math.inf
        self._given_up = False

    def begin_call(self, limit: float) -> None:
        self._set(time.monotonic() + limit)

    def end_call(self) -> None:
        self._set(math.inf)

    def seconds_left(self) -> float:
        """The time that the call under way has left. At 0 it is given up."""
        with self._lock:
            left = max(0.0, self._ends - time.monotonic())
            self._given_up |= not left
            return left

    def give_up(self) -> None:
        self._given_up = True

    def _set(self, ends: float) -> None:
        with self._lock:
            if self._given_up or time.monotonic() > self._ends:
                raise CallTimedOut
            self._ends = ends


class Raised(Exception):
    """What the provider raised, wrapped to tell it from what happened to us meanwhile, such as Ctrl-C."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


class Caller(abc.ABC):
    """Calls a provider's methods one at a time. Async ones share an event loop, as long-lived clients need."""

    def __init__(self) -> None:
        # A call was left running.
        self.abandoned = False
        self._loop: asyncio.AbstractEventLoop | None = None

    @property
    def loop(self) -> asyncio.AbstractEventLoop:
        self._loop = self._loop or new_loop()
        return self._loop

    @abc.abstractmethod
    def call(self, function: Callable[[], Any], limit: float, waiting: Callable[[], None]) -> tuple[Any, float]:
        """Return the result and the seconds it took. `waiting` may be called now and then meanwhile."""

    def host(self, work: Callable[[], None], waiting: Callable[[], None]) -> None:
        """Do work that makes many calls, on the thread that makes them."""
        work()

    def close(self) -> None:
        if self._loop is not None:
            _close_loop(self._loop)
        self._loop = None

    def _timed(self, function: Callable[[], Any]) -> tuple[Any, float]:
        try:
            return self._complete(function)
        except (KeyboardInterrupt, CallTimedOut):
            raise
        except BaseException as error:
            raise Raised(error) from None

    def _complete(self, function: Callable[[], Any]) -> tuple[Any, float]:
        result, seconds = _start(function)
        if not inspect.isawaitable(result):
            return result, seconds
        result, awaited = self.loop.run_until_complete(_timed_await(result))
        return result, seconds + awaited


class ThreadCaller(Caller):
    """A caller with a thread of its own, which is left behind if a call hangs, whatever that is stuck in."""

    def __init__(self) -> None:
        super().__init__()
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] | None = None
        self._thread: threading.Thread | None = None
        # Has a `deadline` only on the thread that is doing hosted work.
        self._hosted = threading.local()

    def call(self, function: Callable[[], Any], limit: float, waiting: Callable[[], None]) -> tuple[Any, float]:
        def watched(deadline: _Deadline) -> tuple[Any, float]:
            deadline.begin_call(limit)
            try:
                return self._timed(function)
            finally:
                deadline.end_call()

        hosting: _Deadline | None = getattr(self._hosted, "deadline", None)
        return watched(hosting) if hosting else self._hand_over(watched, waiting)

    def host(self, work: Callable[[], None], waiting: Callable[[], None]) -> None:
        """Hand all the work to the thread at once, since a hand-over takes longer than a fast search."""

        def hosted(deadline: _Deadline) -> None:
            self._hosted.deadline = deadline
            try:
                work()
            finally:
                del self._hosted.deadline

        self._hand_over(hosted, waiting)

    def close(self) -> None:
        """End the thread. It closes its own loop, since this thread may be running another, as in a notebook."""
        self._release_thread()
        if self._thread is not None and not self.abandoned:
            self._thread.join(_GRACE_SECONDS)

    @outside_pytest()
    def _hand_over(self, work: Callable[[_Deadline], _Result], waiting: Callable[[], None]) -> _Result:
        deadline, context = _Deadline(), contextvars.copy_context()
        outcomes: queue.SimpleQueue[tuple[_Result] | BaseException] = queue.SimpleQueue()

        def job() -> None:
            try:
                outcomes.put((context.run(work, deadline),))
            except BaseException as error:
                outcomes.put(error)

        self._submit(job)
        outcome = None
        try:
            while outcome is None and (left := deadline.seconds_left()):
                if (outcome := _next(outcomes, min(_POLL_SECONDS, left))) is None:
                    waiting()
        except KeyboardInterrupt:
            deadline.give_up()
            # A write that is about to land would survive the `delete` that comes next.
            outcome = _next(outcomes, _GRACE_SECONDS)
            raise
        finally:
            if outcome is None:
                deadline.give_up()
                self._release_thread()
                self._loop, self.abandoned = None, True
        if outcome is None:
            raise CallTimedOut
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome[0]

    def _submit(self, job: Callable[[], None]) -> None:
        if self._jobs is None:
            self._jobs = queue.SimpleQueue()
            self._loop = new_loop()
            self._thread = threading.Thread(
                target=_work, args=(self._jobs, self._loop), name="memorybench-provider", daemon=True
            )
            self._thread.start()
        self._jobs.put(job)

    def _release_thread(self) -> None:
        if self._jobs is not None:
            self._jobs.put(None)
        self._jobs = None


class InlineCaller(Caller):
    """A caller on the tests' own thread, where a fixture's connection lives. It interrupts with a signal."""

    def __init__(self, give_up: Callable[[], None]) -> None:
        """`give_up` is called from another thread if a call goes on however often it is interrupted."""
        super().__init__()
        self._give_up = give_up

    @staticmethod
    def available() -> bool:
        return _ALARM is not None and threading.current_thread() is threading.main_thread()

    @outside_pytest()
    def call(self, function: Callable[[], Any], limit: float, waiting: Callable[[], None]) -> tuple[Any, float]:
        assert _ALARM is not None
        finished = threading.Event()
        caller = threading.get_ident()

        def watch() -> None:
            for pause in (limit, *[1.0] * _INTERRUPTIONS):
                if finished.wait(pause):
                    return
                self.abandoned = True
                signal.pthread_kill(caller, _ALARM)
            self._give_up()

        def interrupt(*_: object) -> None:
            if not finished.is_set():
                raise CallTimedOut

        before = signal.signal(_ALARM, interrupt)
        watchdog = threading.Thread(target=watch, name="memorybench-watchdog", daemon=True)
        watchdog.start()
        try:
            result, seconds = self._timed(function)
        finally:
            finished.set()
            watchdog.join()
            signal.signal(_ALARM, before)
        if seconds > limit:  # it caught the interruption, so its result is not to be trusted
            raise CallTimedOut
        return result, seconds


class Overlap:
    """A context manager that makes several calls at once, in order on `lanes` threads and on one event loop."""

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
        deadline = time.monotonic() + _GRACE_SECONDS
        for lane in self._lanes:
            lane.join(max(0, deadline - time.monotonic()))
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._looping.join(_GRACE_SECONDS)
        if any(thread.is_alive() for thread in (self._looping, *self._lanes)):
            self._caller.abandoned = True

    def outcomes(self, limit: float, waiting: Callable[[], None]) -> Iterator[_Outcome]:
        """Yield each result with its seconds, in the order of the calls. Raise `CallTimedOut` for one past `limit`."""
        early: dict[int, _Outcome] = {}
        for number in range(self._count):
            while number not in early:
                waiting()
                if time.monotonic() - self._started.get(number, math.inf) > limit and self._done.empty():
                    raise CallTimedOut
                with contextlib.suppress(queue.Empty):
                    early.update([self._done.get(timeout=_POLL_SECONDS)])
            yield early.pop(number)

    def _work(self) -> None:
        while True:
            try:
                number, function = self._waiting.popleft()
            except IndexError:
                return
            self._started[number] = time.monotonic()
            try:
                result, seconds = _start(function)
                if inspect.isawaitable(result):
                    result, awaited = asyncio.run_coroutine_threadsafe(_timed_await(result), self._loop).result()
                    seconds += awaited
                self._done.put((number, (result, seconds)))
            except BaseException as error:
                self._done.put((number, Raised(error)))


def _thread(work: Callable[[], None]) -> threading.Thread:
    return threading.Thread(target=contextvars.copy_context().run, args=(work,), name="memorybench-search", daemon=True)


def _start(function: Callable[[], Any]) -> tuple[Any, float]:
    """Call the function. Return its result, which may still have to be awaited, and the seconds so far."""
    started = time.perf_counter()
    result = function()
    if isinstance(result, Iterator) and not inspect.isawaitable(result):
        result = list(result)  # a generator does its work only now
    elif isinstance(result, AsyncIterator):
        result = _collected(result)
    return result, time.perf_counter() - started


def exit_despite_threads(code: int) -> None:
    """Make Python exit with this code, even if threads that an abandoned call started are still running."""
    exiting = threading.Event()

    def watch() -> None:
        exiting.wait()
        time.sleep(_GRACE_SECONDS)
        os._exit(code)

    # `atexit` runs only after those threads have ended, and no public hook runs before.
    if before_joining := getattr(threading, "_register_atexit", None):
        threading.Thread(target=watch, name="memorybench-exit", daemon=True).start()
        before_joining(exiting.set)


def _next(outcomes: "queue.SimpleQueue[_Result]", seconds: float) -> _Result | None:
    try:
        return outcomes.get(timeout=seconds)
    except queue.Empty:
        return None


def _work(jobs: "queue.SimpleQueue[Callable[[], None] | None]", loop: asyncio.AbstractEventLoop) -> None:
    asyncio.set_event_loop(loop)  # a constructor may ask for it
    while job := jobs.get():
        job()
    _close_loop(loop)


def _close_loop(loop: asyncio.AbstractEventLoop) -> None:
    if not loop.is_running():
        for task in asyncio.all_tasks(loop):
            task.cancel()
        loop.run_until_complete(asyncio.sleep(0))
        loop.close()


async def _collected(items: AsyncIterator[Any]) -> list[Any]:
    return [item async for item in items]


async def _timed_await(pending: Awaitable[Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    result = await pending
    return result, time.perf_counter() - started
