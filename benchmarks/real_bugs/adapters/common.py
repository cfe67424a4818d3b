"""What the adapters share: an embedder without a model, a turn's record, and one connection for all users."""

import math
import re
import threading
import zlib
from collections import Counter
from contextlib import contextmanager
from datetime import datetime

from pytest_memorybench import Memory

DIMENSIONS = 256
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W\u3040-\u30ff\u4e00-\u9fff]+")


def hashed_words(text):
    """A weight for each word's hash. Longer words tend to be rarer, and weigh more."""
    counts = Counter(word.encode() for word in _WORD.findall(text.lower()))
    return {zlib.crc32(word): min(len(word), 8) * math.sqrt(count) for word, count in counts.items()}


def embed(text, unit_length=True):
    # Never all zeros, which has no cosine.
    vector = [0.01] + [0.0] * (DIMENSIONS - 1)
    for word, weight in hashed_words(text).items():
        vector[word % DIMENSIONS] += weight if word >> 31 else -weight
    length = math.hypot(*vector) if unit_length else 8
    return [value / length for value in vector]


def records(session):
    time = session.time.isoformat() if session.time else ""
    return [{"text": f"{turn.speaker}: {turn.text}", "turn": turn.id, "time": time} for turn in session.turns]


def memory(text, turn, time):
    return Memory(text, (turn,), datetime.fromisoformat(time) if time else None)


class Shared:
    """A store that one process may open only once. The first user opens it, and the last one closes it."""

    def __init__(self, open_store, close_store):
        self._open, self._close = open_store, close_store
        self._store, self._users, self._lock = None, 0, threading.Lock()

    def acquire(self, *options):
        with self._lock:
            if not self._users:
                self._store = self._open(*options)
            self._users += 1
            return self._store

    def release(self):
        with self._lock:
            self._users -= 1
            if not self._users:
                self._close(self._store)
                self._store = None

    @contextmanager
    def borrowed(self, *options):
        store = self.acquire(*options)
        try:
            yield store
        finally:
            self.release()
