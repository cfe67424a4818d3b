"""Repeating a network request whose failure may pass."""

import contextlib
import math
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from pytest_memorybench.support import clock

T = TypeVar("T")
# Is told what is being waited for. A provider keeps that as `last_error`, for the message of a timeout.
Note = Callable[[str], object]

# Its own generator: a test's seed must neither be used up here nor make all workers wake together.
_random = random.SystemRandom()


@dataclass(frozen=True)
class Backoff:
    """How to wait out one kind of failure. The pause doubles with each try; times are in seconds."""

    tries: int
    first_pause: float = 1.0
    longest_pause: float = 60.0
    # For all pauses together.
    longest_wait: float = math.inf
    # The share by which a pause is shortened at random, at most.
    jitter: float = 0.0


class TransientError(Exception):
    """The request may succeed later: after `asked` seconds, if the server said so. If it never does, `error` stands."""

    def __init__(self, error: Exception, backoff: Backoff, asked: float | None = None, note: str = "") -> None:
        super().__init__(note or str(error))
        self.error, self.backoff, self.asked = error, backoff, asked


def ignore(cause: str) -> None:
    """A `Note` that does nothing."""


def retry(request: Callable[[], T], note: Note = ignore) -> T:
    """Call `request` until it raises no `TransientError`. `note` is told the cause of each pause."""
    import tenacity

    return tenacity.Retrying(sleep=clock.sleep, **_policy(note))(request)


async def retry_async(request: Callable[[], Awaitable[T]], note: Note = ignore) -> T:
    import tenacity

    result: T = await tenacity.AsyncRetrying(sleep=_sleep_async, **_policy(note))(request)
    return result


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a reply asks to wait, given as a duration, a date, or a Unix time in seconds or milliseconds."""
    from email.utils import parsedate_to_datetime

    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1), ("x-ratelimit-reset", 1)):
        with contextlib.suppress(KeyError, ValueError, OverflowError):
            value = headers[name]
            seconds = parsedate_to_datetime(value).timestamp() if ":" in value else float(value) / per_second
            if math.isfinite(seconds):
                seconds /= 1000 if seconds > 1e12 else 1
                return max(seconds - time.time() if seconds > 1e9 else seconds, 0.0)
    return None


def _policy(note: Note) -> dict[str, Any]:
    import tenacity

    # Counted by kind, so that a long rate limit does not use up the tries that a server's fault gets.
    failures: Counter[Backoff] = Counter()

    def pause(state: Any) -> float:
        fault: TransientError = state.outcome.exception()
        backoff = fault.backoff
        doubled = min(backoff.first_pause * 2.0 ** (failures[backoff] - 1), backoff.longest_pause)
        return doubled * _random.uniform(1 - backoff.jitter, 1) if fault.asked is None else fault.asked

    def exhausted(state: Any) -> bool:
        backoff: Backoff = state.outcome.exception().backoff
        return failures[backoff] >= backoff.tries or state.idle_for + pause(state) > backoff.longest_wait

    def give_up(state: Any) -> None:
        raise state.outcome.exception().error from None

    return {
        "retry": tenacity.retry_if_exception_type(TransientError),
        "after": lambda state: failures.update([state.outcome.exception().backoff]),
        "wait": pause,
        "stop": exhausted,
        "before_sleep": lambda state: note(str(state.outcome.exception())),
        "retry_error_callback": give_up,
    }


async def _sleep_async(seconds: float) -> None:
    import asyncio

    while seconds > 0:  # in steps, so that closing the loop need not wait for a sleeping thread
        await asyncio.to_thread(clock.sleep, min(seconds, 1.0))
        seconds -= 1.0
