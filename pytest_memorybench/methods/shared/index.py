"""A changing collection that can be searched by meaning and by keyword, and fusing its rankings."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Generic, TypeAlias, TypeVar

from pytest_memorybench.models.base import Embedder

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from pytest_memorybench.providers.keywords import KeywordIndex

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
Vector: TypeAlias = "NDArray[np.float32]"


class Index(Generic[K]):
    """Items stay in the order in which they came, and that order settles every tie."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._vectors: dict[K, Vector] = {}
        self._words: dict[K, str] = {}
        self._matrix: Vector | None = None
        self._keywords: KeywordIndex | None = None

    def __iter__(self) -> Iterator[K]:
        return iter(self._vectors)

    def __len__(self) -> int:
        return len(self._vectors)

    def put(self, item: K, text: str, words: str | None = None) -> None:
        """Add or renew an item. `text` is embedded, and is also what keywords match unless `words` is given."""
        self.put_all({item: text})
        self._words[item] = words or text

    def put_all(self, texts: Mapping[K, str]) -> None:
        if texts:
            self._vectors.update(zip(texts, self._embedder.embed(list(texts.values())), strict=True))
            self._words.update(texts)
            self._matrix = self._keywords = None

    def remove(self, item: K) -> None:
        del self._vectors[item], self._words[item]
        self._matrix = self._keywords = None

    def remove_all(self, doomed: Callable[[K], bool]) -> list[K]:
        """Remove the items that meet a condition, and return them."""
        items = list(filter(doomed, self))
        for item in items:
            self.remove(item)
        return items

    def vector(self, item: K) -> Vector:
        return self._vectors[item]

    def nearest(self, vector: Vector, count: int | None = None, floor: float = -2.0) -> dict[K, float]:
        """Items with their cosines, best first."""
        import numpy as np

        if not self._vectors:
            return {}
        if self._matrix is None:
            self._matrix = np.stack(list(self._vectors.values()))
        scores = cosines(self._matrix, vector)
        items, order = list(self), np.argsort(-scores, kind="stable")[:count]
        return {
            items[at]: score for at, score in zip(order.tolist(), scores[order].tolist(), strict=True) if score >= floor
        }

    def matching(self, text: str, count: int | None = None) -> dict[K, float]:
        """Items that share a term with the text, with their BM25 scores, best first."""
        from pytest_memorybench.providers.keywords import KeywordIndex

        if not self._words or count == 0:
            return {}
        self._keywords = self._keywords or KeywordIndex(list(self._words.values()))
        items, scores = list(self), self._keywords.scores(text)
        return {items[at]: float(scores[at]) for at in self._keywords.best(text, count or len(items))}

    def search(self, text: str, count: int, floor: float) -> list[K]:
        """Up to `count` items, from the fused vector and keyword rankings."""
        vector = self._embedder.embed([text])[0]
        return list(fused([self.nearest(vector, count, floor), self.matching(text, count)], offset=0))[:count]

    def diverse(self, items: Sequence[K], vector: Vector, relevance: float, count: int) -> list[K]:
        """Maximal marginal relevance: each pick is near the vector, and far from the picks before it."""
        picks: list[K] = []

        def gain(item: K) -> float:
            overlap = max((float(self.vector(item) @ self.vector(pick)) for pick in picks), default=0.0)
            return relevance * float(self.vector(item) @ vector) - (1 - relevance) * overlap

        while len(picks) < min(count, len(items)):
            picks.append(max((item for item in items if item not in picks), key=gain))
        return picks


def cosines(matrix: Vector, vector: Vector) -> NDArray[np.float64]:
    """Each row's cosine to the vector, rounded so that equal rows tie on every machine."""
    import numpy as np

    return np.asarray(np.einsum("ij,j->i", matrix, vector, dtype=np.float64)).round(6)


def fused(rankings: Sequence[Iterable[K]], offset: float, weights: Sequence[float] | None = None) -> dict[K, float]:
    """Reciprocal rank fusion: the sum of weight / (offset + rank), with ranks from 1. Best first."""
    scores: dict[K, float] = {}
    for ranking, weight in zip(rankings, weights or [1.0] * len(rankings), strict=True):
        for rank, item in enumerate(ranking, 1):
            scores[item] = scores.get(item, 0.0) + weight / (offset + rank)
    return best(scores)


def best(scores: Mapping[K, float], count: int | None = None) -> dict[K, float]:
    """The highest scores, best first. Ties keep their order."""
    return dict(sorted(scores.items(), key=lambda scored: -scored[1])[:count])


def best_first(scored: Iterable[tuple[float, T]]) -> list[T]:
    return [item for _, item in sorted(scored, key=lambda pair: -pair[0])]
