"""The time limits of calls that one thread makes while another keeps watch."""

import math
import threading
import time


class TimedOut(BaseException):
    """A call passed its limit. Not an `Exception`, so that a provider's own retry loop cannot swallow it."""


class Watch:
    """Once it is given up, the calling thread gets `TimedOut` at the start or end of its call, and goes no further."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._deadline = math.inf
        self._given_up = False

    def begin_call(self, limit: float) -> None:
        self._set(time.monotonic() + limit)

    def end_call(self) -> None:
        self._set(math.inf)

    def seconds_left(self) -> float:
        """For the call that is under way. At 0 the watch is given up."""
        with self._lock:
            left = max(0.0, self._deadline - time.monotonic())
            self._given_up |= not left
            return left

    def give_up(self) -> None:
        self._given_up = True

    def _set(self, deadline: float) -> None:
        with self._lock:
            if self._given_up or time.monotonic() > self._deadline:
                raise TimedOut
            self._deadline = deadline
