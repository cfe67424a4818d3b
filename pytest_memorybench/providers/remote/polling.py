"""Waiting for work that a server does in the background."""

from collections import deque
from collections.abc import Callable
from typing import TypeVar

from pytest_memorybench.core.errors import ProviderError
from pytest_memorybench.support import clock
from pytest_memorybench.support.retries import Note, ignore

T = TypeVar("T")

_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 5.0
# Longer than a run's default timeout, so it only ends waits that no timeout covers.
PATIENCE = 3600.0


def wait_until(unfinished: Callable[[], str | None], note: Note = ignore, patience: float = PATIENCE) -> None:
    """Ask until `unfinished` returns None. Until then it says what is missing; where the work failed, it raises.

    `patience` is the longest time, in seconds, that the answer may stay the same.
    """
    pause, last, since = _FIRST_PAUSE, None, clock.now()
    while (state := unfinished()) is not None:
        note(state)
        if state != last:
            last, since = state, clock.now()
        elif clock.now() - since >= patience:
            raise ProviderError(f"Gave up after {patience:g} s without progress: {state}")
        clock.sleep(pause)
        pause = min(pause * 1.5, _LONGEST_PAUSE)
    note("")


def wait_for_each(writes: deque[T], unfinished: Callable[[T], str | None], note: Note = ignore) -> None:
    """Wait for every write, not just the last, since a server may finish them in any order. Empties `writes`."""

    def oldest_unfinished() -> str | None:
        while writes:
            if (state := unfinished(writes[0])) is not None:
                return f"{state}; {len(writes)} write(s) are not confirmed"
            writes.popleft()
        return None

    wait_until(oldest_unfinished, note)
