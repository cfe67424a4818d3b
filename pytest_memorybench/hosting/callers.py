"""Calling a provider's methods, sync or async, with a time limit."""

import abc
import asyncio
import contextvars
import inspect
import os
import queue
import signal
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any, TypeVar

from pytest_memorybench.hosting.watch import TimedOut, Watch

_Result = TypeVar("_Result")
POLL_SECONDS = 0.25
GRACE_SECONDS = 2.0
_INTERRUPTIONS = 10
# A signal that neither pytest nor its common plugins use. Windows has none.
_ALARM = getattr(signal, "SIGUSR2", None)


class Raised(Exception):
    """Wraps what the provider raised, to tell it from what happened to us while we waited, such as Ctrl-C."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


class Caller(abc.ABC):
    """Makes one call at a time. All async methods share one event loop, as clients that outlive a call need."""

    def __init__(self) -> None:
        # A call was left running.
        self.abandoned = False
        self._loop: asyncio.AbstractEventLoop | None = None

    @property
    def loop(self) -> asyncio.AbstractEventLoop:
        self._loop = self._loop or asyncio.new_event_loop()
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
        except (KeyboardInterrupt, TimedOut):
            raise
        except BaseException as error:
            raise Raised(error) from None

    def _complete(self, function: Callable[[], Any]) -> tuple[Any, float]:
        result, seconds = begin_call(function)
        if not inspect.isawaitable(result):
            return result, seconds
        result, awaited = self.loop.run_until_complete(timed_await(result))
        return result, seconds + awaited


class ThreadCaller(Caller):
    """Calls on a thread of its own, which is left behind if it hangs. That works whatever the provider is stuck in."""

    def __init__(self) -> None:
        super().__init__()
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] | None = None
        self._thread: threading.Thread | None = None
        # Has a `watch` only on the thread that is doing hosted work.
        self._hosted = threading.local()

    def call(self, function: Callable[[], Any], limit: float, waiting: Callable[[], None]) -> tuple[Any, float]:
        def watched(watch: Watch) -> tuple[Any, float]:
            watch.begin_call(limit)
            try:
                return self._timed(function)
            finally:
                watch.end_call()

        hosting: Watch | None = getattr(self._hosted, "watch", None)
        return watched(hosting) if hosting else self._hand_over(watched, waiting)

    def host(self, work: Callable[[], None], waiting: Callable[[], None]) -> None:
        """Waking a thread and being woken by it takes longer than a fast search, so the work is handed over once."""

        def hosted(watch: Watch) -> None:
            self._hosted.watch = watch
            try:
                work()
            finally:
                del self._hosted.watch

        self._hand_over(hosted, waiting)

    def close(self) -> None:
        """The thread closes its own loop, since this one may be running another, as in a notebook."""
        self._release_thread()
        if self._thread is not None and not self.abandoned:
            self._thread.join(GRACE_SECONDS)

    def _hand_over(self, work: Callable[[Watch], _Result], waiting: Callable[[], None]) -> _Result:
        watch, context = Watch(), contextvars.copy_context()
        outcomes: queue.SimpleQueue[tuple[_Result] | BaseException] = queue.SimpleQueue()

        def job() -> None:
            try:
                outcomes.put((context.run(work, watch),))
            except BaseException as error:
                outcomes.put(error)

        self._submit(job)
        outcome = None
        try:
            while outcome is None and (left := watch.seconds_left()):
                if (outcome := _next(outcomes, min(POLL_SECONDS, left))) is None:
                    waiting()
        except KeyboardInterrupt:
            watch.give_up()
            # A write that is about to land would survive the `delete` that comes next.
            outcome = _next(outcomes, GRACE_SECONDS)
            raise
        finally:
            if outcome is None:
                watch.give_up()
                self._release_thread()
                self._loop, self.abandoned = None, True
        if outcome is None:
            raise TimedOut
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome[0]

    def _submit(self, job: Callable[[], None]) -> None:
        if self._jobs is None:
            self._jobs = queue.SimpleQueue()
            self._loop = asyncio.new_event_loop()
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
    """Calls on the tests' own thread, where a fixture's database connection lives, and interrupts with a signal."""

    def __init__(self, give_up: Callable[[], None]) -> None:
        """`give_up` is called from another thread if a call goes on however often it is interrupted."""
        super().__init__()
        self._give_up = give_up

    @staticmethod
    def available() -> bool:
        return _ALARM is not None and threading.current_thread() is threading.main_thread()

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
                raise TimedOut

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
            raise TimedOut
        return result, seconds


def begin_call(function: Callable[[], Any]) -> tuple[Any, float]:
    """The result, which may still have to be awaited, and the seconds so far."""
    started = time.perf_counter()
    result = function()
    if isinstance(result, Iterator) and not inspect.isawaitable(result):
        result = list(result)  # a generator does its work only now
    elif isinstance(result, AsyncIterator):
        result = _collected(result)
    return result, time.perf_counter() - started


def exit_despite_threads(code: int) -> None:
    """When Python comes to exit, do not let it wait for ever for threads that an abandoned call started."""
    exiting = threading.Event()

    def watch() -> None:
        exiting.wait()
        time.sleep(GRACE_SECONDS)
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


async def timed_await(pending: Awaitable[Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    result = await pending
    return result, time.perf_counter() - started
