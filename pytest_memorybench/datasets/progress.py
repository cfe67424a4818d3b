"""Where lines about long downloads and indexing go."""

import sys
import time
from collections.abc import Callable

_EVERY_SECONDS = 3.0
_listener: Callable[[str], object] | None = None


def set_progress(listener: Callable[[str], object] | None) -> None:
    """Send each line of progress to `listener`; with None, to standard error."""
    global _listener
    _listener = listener


def report(line: str) -> None:
    if _listener is None:
        print(line, file=sys.stderr, flush=True)
    else:
        _listener(line)


class Ticker:
    """Reports at most one line every few seconds, so that quick work stays silent."""

    def __init__(self) -> None:
        self._last = time.monotonic()

    def tick(self, line: str) -> None:
        if time.monotonic() - self._last >= _EVERY_SECONDS:
            self._last = time.monotonic()
            report(line)


def readable_size(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
