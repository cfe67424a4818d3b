"""Embedders by spec: batched, cached on disk, and loading no model while the cache holds every text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pytest_memorybench.core.errors import ModelError
from pytest_memorybench.core.surrogates import encodable
from pytest_memorybench.models import calls, runtime
from pytest_memorybench.models.encoders import MINILM, ServerEncoder, batches, encoder_for
from pytest_memorybench.models.reply_cache import digest
from pytest_memorybench.models.spec import Spec, parse_embedder, require_key
from pytest_memorybench.models.vector_cache import VectorCache

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

DEFAULT_EMBEDDER = MINILM


def embedder(spec: str = DEFAULT_EMBEDDER, *, cache: bool = True) -> CachingEmbedder:
    """A new, cheap `Embedder`. All that name one model share it, and it is loaded when a text is not cached."""
    return CachingEmbedder(parse_embedder(spec), cache)


def check_embedder(spec: str) -> None:
    """Raise `UsageError` for a wrong spec or a missing key or price, and `MissingExtra` for a missing package."""
    parsed = parse_embedder(spec)
    encoder_for(parsed)
    calls.require_price(parsed, writes=False)
    if not runtime.current().estimate:
        require_key(parsed)


class CachingEmbedder:
    def __init__(self, spec: Spec, cache: bool) -> None:
        self._spec = spec
        self._encoder = encoder_for(spec)
        self.name = spec.name
        self.backend = self._encoder.backend
        self._cache = VectorCache(digest(spec.identity(), self.backend)) if cache else None
        # Distinct texts of each call, by where their vectors came from.
        self.cached = 0
        self.computed = 0

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One row of unit length for each text. No texts give an array of shape (0, 0)."""
        import numpy as np

        texts = [encodable(text) for text in texts]
        vectors = self._vectors(list(dict.fromkeys(texts)))
        sizes = {len(vector) // 4 for vector in vectors.values()}
        if len(sizes) > 1:
            raise ModelError(
                f"{self.name} has given vectors of sizes {sorted(sizes)}. If another model now runs under this name, "
                "empty the cache (MEMORYBENCH_CACHE) or pass --mb-no-cache."
            )
        joined = bytearray().join(vectors[text] for text in texts)
        return np.frombuffer(joined, "<f4").reshape(len(texts), sizes.pop() if sizes else 0)

    def _vectors(self, texts: list[str]) -> dict[str, bytes]:
        cache = self._cache if runtime.current().cache else None
        vectors = cache.read(texts) if cache else {}
        missing = [text for text in texts if text not in vectors]
        self.cached += len(vectors)
        if isinstance(self._encoder, ServerEncoder):
            for _ in range(len(batches(texts)) - len(batches(missing))):
                calls.charge_cached(self._spec)
            if missing:
                self._encoder.estimate(missing)
        for batch in batches(sorted(missing, key=len)):
            computed = self._compute(batch)
            vectors.update(computed)
            self.computed += len(batch)
            if cache:
                cache.write(computed)
        return vectors

    def _compute(self, texts: list[str]) -> dict[str, bytes]:
        import numpy as np

        rows = self._encoder.encode(texts).astype(np.float64)
        with np.errstate(over="ignore"):
            lengths = np.linalg.norm(rows, axis=1, keepdims=True)
        if not (np.isfinite(lengths).all() and lengths.all()):
            raise ModelError(f"{self.name} gave a vector that is zero or holds something other than numbers.")
        return {text: row.tobytes() for text, row in zip(texts, (rows / lengths).astype("<f4"), strict=True)}
