"""Watching the requests in flight: progress while a model is silent, and noticing that its server queues them."""

import contextlib
import math
import statistics
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator

QUIET_SECONDS = 10.0
_FEWEST_SAMPLES = 8
# Below this, the times tell more of this machine's load than of the server.
_SHORTEST_QUEUE_SECONDS = 0.25


class Watch:
    def __init__(self, model: str, timeout: float, progress: Callable[[str], object]) -> None:
        self._model, self._timeout, self._progress = model, timeout, progress
        self._lock = threading.Lock()
        # When each request in flight began, the oldest first.
        self._began: dict[object, float] = {}
        self._armed = False
        self._last_report = -math.inf
        # For the latest replies: their seconds, and how many older requests they overtook.
        self._replies: deque[tuple[float, int]] = deque(maxlen=64)
        self._fastest = math.inf
        self.most_in_flight = 0

    @contextlib.contextmanager
    def waiting(self) -> Iterator[object]:
        """Report progress while the block takes long."""
        wait = object()
        with self._lock:
            self._began[wait] = time.monotonic()
            self._arm()
        try:
            yield wait
        finally:
            with self._lock:
                del self._began[wait]

    @contextlib.contextmanager
    def request(self) -> Iterator[None]:
        with self.waiting() as wait:
            self.most_in_flight = max(self.most_in_flight, len(self._began))
            yield
            with self._lock:
                seconds = time.monotonic() - self._began[wait]
                self._replies.append((seconds, list(self._began).index(wait)))
                self._fastest = min(self._fastest, seconds)

    def report(self, state: str) -> None:
        if time.monotonic() - self._last_report >= QUIET_SECONDS / 2:
            self._last_report = time.monotonic()
            self._progress(f"{self._model}: {state}")

    @property
    def looks_queued(self) -> bool:
        """Whether replies come in the order of their requests, and typically take several times the fastest one."""
        with self._lock:
            replies = list(self._replies)
        if len(replies) < _FEWEST_SAMPLES or self.most_in_flight < 3:
            return False
        typical = statistics.median(seconds for seconds, _ in replies)
        in_order = statistics.fmean(overtaken <= 1 for _, overtaken in replies)
        return in_order >= 0.7 and typical >= max(
            _SHORTEST_QUEUE_SECONDS, (1 + self.most_in_flight / 3) * self._fastest
        )

    def _arm(self) -> None:
        if self._began and not self._armed:
            self._armed = True
            timer = threading.Timer(QUIET_SECONDS, self._look)
            timer.daemon = True
            timer.start()

    def _look(self) -> None:
        with self._lock:
            waited = time.monotonic() - min(self._began.values(), default=math.inf)
            self._armed = False
            self._arm()
        if waited >= QUIET_SECONDS:
            self.report(f"no reply for {waited:.0f} s (its timeout is {self._timeout:g} s)")
