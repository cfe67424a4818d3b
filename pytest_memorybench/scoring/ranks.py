"""Ranks, which count from 1. None is the rank of what did not come back."""

import functools
import math
from collections.abc import Callable, Collection, Iterable
from typing import TypeVar

T = TypeVar("T")


def first_rank(results: Iterable[T], test: Callable[[T], object]) -> int | None:
    return next((rank for rank, result in enumerate(results, 1) if test(result)), None)


def outranks(rank: int | None, other: int | None) -> bool:
    """Whether the first came back, and the other stands lower or not at all. In one result, neither outranks."""
    return rank is not None and (other is None or rank < other)


@functools.lru_cache(maxsize=4096)
def ndcg(ranks: tuple[int, ...], gold: int, depth: int, discount: str) -> float:
    """The ideal comes from the gold, never from the results."""

    def gain(ranks: Collection[int]) -> float:
        return math.fsum(1 / math.log2(rank + 1 if discount == "usual" else max(rank, 2)) for rank in ranks)

    return gain({rank for rank in ranks if rank <= depth}) / gain(range(1, min(gold, depth) + 1))
