"""Embedding similarity of an answer and its key: a side metric that never fails a run."""

import importlib.util
import threading

from pytest_memorybench.core.errors import MissingExtra
from pytest_memorybench.models.base import Embedder
from pytest_memorybench.models.embedding import embedder
from pytest_memorybench.models.runtime import Runtime
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.secrets import redact

SIMILARITY_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
# The model reads 256 tokens, so the rest would only cost time.
_MOST_CHARS = 2_000


class Similarity:
    def __init__(self, wanted: bool | None, runtime: Runtime) -> None:
        installed = importlib.util.find_spec("sentence_transformers") is not None
        if wanted and not installed:
            raise UsageError(str(MissingExtra("Embedding similarity", "dense")))
        self.on = installed and wanted is not False
        # Why it was switched off during the run.
        self.failure: str | None = None
        self._embedder: Embedder | None = None
        self._runtime = runtime
        self._lock = threading.Lock()

    def between(self, reply: str, gold: str) -> float | None:
        """The cosine, or None where it cannot be had."""
        with self._lock:
            if not self.on:
                return None
            try:
                self._embedder = self._embedder or embedder(SIMILARITY_MODEL, self._runtime)
                said, wanted = self._embedder.embed([reply[:_MOST_CHARS], gold[:_MOST_CHARS]])
            except Exception as error:
                self.on = False
                self.failure = redact(f"Embedding similarity is left out: {error}")
                return None
        # Rounded, since the last digits differ between machines.
        return round(float(said @ wanted), 4)
