"""Sorting by score, and fusing rankings."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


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
