"""All waiting goes through here, so that a test can let time pass at once."""

import math
import threading
import time


def now() -> float:
    return time.monotonic()


def sleep(seconds: float) -> None:
    time.sleep(seconds)


class Pacer:
    """Spaces out the requests of all threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last = -math.inf

    def wait(self, per_second: float) -> None:
        with self._lock:
            if (seconds := self._last + 1 / per_second - now()) > 0:
                sleep(min(seconds, 1 / per_second))
            self._last = now()
