"""Cross-encoders, which read a query and a text together."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any

from pytest_memorybench.core.errors import UsageError
from pytest_memorybench.core.provider import require_extra
from pytest_memorybench.core.surrogates import encodable
from pytest_memorybench.models import hub
from pytest_memorybench.models.spec import parse_embedder

DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"

# Fast tokenizers fail when two threads use one.
_lock = threading.Lock()


def reranker(name: str = DEFAULT_RERANKER) -> Reranker:
    """Cheap enough for a preflight: it raises `UsageError` or `MissingExtra`, and loads nothing."""
    return Reranker(name)


class Reranker:
    def __init__(self, name: str) -> None:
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
            hub.share_cores_with_torch()
            scores = dict(zip(distinct, model.predict(pairs, batch_size=8, show_progress_bar=False), strict=True))
        return [float(scores[text]) for text in texts]

    def _load(self, offline: bool) -> Any:
        from sentence_transformers import CrossEncoder

        hub.silence_transformers()
        return CrossEncoder(self._spec.model, local_files_only=offline, trust_remote_code=False)
