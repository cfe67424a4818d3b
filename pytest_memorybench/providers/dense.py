"""Vector search: the plain baseline that most memory systems are built on."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pytest_memorybench.core.types import Memory, Query, Session
from pytest_memorybench.models import embedding
from pytest_memorybench.models.runtime import UsesRuntime
from pytest_memorybench.providers.plain import Unit, Verbatim
from pytest_memorybench.support.errors import UsageError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# Enough for full batches, and few enough that no single call comes near its time limit.
_EMBED_EVERY = 512
# The 32-bit vectors hold no more; finer differences are noise that would order equal texts by chance.
_DECIMALS = 6


class Dense(UsesRuntime):
    """Cosine similarity between embeddings. Of equally similar memories, the older comes first.

    Options:
        embedder: a hub name or folder, `openai:<model>` or `openai-compat:<model>@<base url>`. The default is
            sentence-transformers/all-MiniLM-L6-v2. `model` is another name for this option.
        unit: `turn` (the default) or `session`. A local model reads only the start of a long text: 256 tokens
            for the default one.

    Embeddings are cached on disk, which shortens the recorded times. `--mb-no-cache` gives the times without that.
    """

    deterministic = True

    def __init__(
        self,
        namespace: str,
        embedder: str | None = None,
        unit: Unit = "turn",
        model: str | None = None,
    ) -> None:
        self._embedder = embedding.embedder(_spec(embedder, model), self.runtime)
        # A server may give other vectors for the same text tomorrow.
        self.deterministic = self._embedder.backend != "server"
        self.version = self._embedder.name
        self._held = Verbatim(unit)
        self._blocks: list[NDArray[np.float32]] = []
        self._embedded = 0

    @classmethod
    def preflight(cls, embedder: str | None = None, model: str | None = None, **options: object) -> None:
        embedding.check_embedder(_spec(embedder, model), cls.runtime)

    @property
    def details(self) -> dict[str, str]:
        used = self._embedder
        source = "computed" if not used.cached else "partly cached" if used.computed else "cached"
        return {"embedder": used.name, "backend": used.backend, "unit": self._held.unit, "embeddings": source}

    @property
    def counters(self) -> dict[str, int]:
        return self._embedder.counters

    def add(self, session: Session) -> None:
        self._held.add(session)
        # An estimate ends at its first call, so it has to cover the whole history.
        if len(self._held.items) - self._embedded >= _EMBED_EVERY and not self.runtime.estimate:
            self.ready()

    def forget(self, turn_id: str) -> None:
        import numpy as np

        rows = (row for block in self._blocks for row in block)
        vectors = {memory.text: row for memory, row in zip(self._held.items, rows, strict=False)}
        self._held.forget(turn_id)
        texts = [memory.text for memory in self._held.items]
        if missing := [text for text in texts if text not in vectors]:
            vectors.update(zip(missing, self._embedder.embed(missing), strict=True))
        self._blocks = [np.stack([vectors[text] for text in texts])] if texts else []
        self._embedded = len(texts)

    def ready(self) -> None:
        if waiting := self._held.items[self._embedded :]:
            self._blocks.append(self._embedder.embed([memory.text for memory in waiting]))
            self._embedded += len(waiting)

    def memories(self) -> list[Memory]:
        return self._held.memories()

    def search(self, query: Query, k: int) -> list[Memory]:
        import numpy as np

        self.ready()
        if not self._blocks:
            return []
        asked = self._embedder.embed([query.text])[0]
        # Not BLAS: it would take every core, and sums a row differently according to its place.
        scores = np.concatenate([np.einsum("ij,j->i", block, asked) for block in self._blocks])
        return [self._held.items[place] for place in np.argsort(-scores.round(_DECIMALS), kind="stable")[:k]]


def _spec(embedder: str | None, model: str | None) -> str:
    given = {spec for spec in (embedder, model) if spec is not None}
    if len(given) > 1:
        raise UsageError("The options 'embedder' and 'model' of dense are two names for one thing. Give only one.")
    return given.pop() if given else embedding.DEFAULT_EMBEDDER
