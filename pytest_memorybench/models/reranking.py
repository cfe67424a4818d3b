"""Cross-encoders, which read a query and a text together."""

import threading
from collections.abc import Sequence
from typing import Any

from pytest_memorybench.core.provider import require_extra
from pytest_memorybench.models import hub
from pytest_memorybench.models.runtime import Runtime
from pytest_memorybench.models.spec import parse_embedder
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.text import encodable

DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"

# Fast tokenizers fail when two threads use one.
_lock = threading.Lock()


class Reranker:
    """Cheap enough to make in a preflight: that raises `UsageError` or `MissingExtra`, and loads nothing."""

    def __init__(self, name: str, runtime: Runtime) -> None:
        self._workers = runtime.workers
        self._spec = parse_embedder(name)
        if self._spec.kind != "local":
            raise UsageError(f"A reranker is a hub name or a folder, such as {DEFAULT_RERANKER}.")
        self.name = self._spec.name
        self._key = ("reranker", str(self._spec.identity()))
        require_extra(f"The reranker {self.name}", "dense", "sentence_transformers")

    def score(self, query: str, texts: Sequence[str]) -> list[float]:
        """One score for each text, higher for a better one. Equal texts score equally."""
        distinct = sorted(set(texts), key=lambda text: (len(text), text))
        if not distinct:
            return []
        model = hub.load(self.name, self._key, self._load)
        pairs = [[encodable(query), encodable(text)] for text in distinct]
        with _lock:
            hub.share_cores_with_torch(self._workers)
            scores = dict(zip(distinct, model.predict(pairs, batch_size=8, show_progress_bar=False), strict=True))
        return [float(scores[text]) for text in texts]

    def _load(self, offline: bool) -> Any:
        from sentence_transformers import CrossEncoder

        hub.silence_transformers()
        return CrossEncoder(self._spec.model, local_files_only=offline, trust_remote_code=False)
