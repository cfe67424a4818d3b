"""The ceiling on evidence surviving: the one policy that is shown the answer key."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from pytest_memorybench.core.question import Question
from pytest_memorybench.methods.forgetting.store import Item, Policy, TurnStore


class Oracle(Policy):
    def __init__(self, items: Sequence[Item], questions: Sequence[Question], budget: int) -> None:
        shares: defaultdict[str, float] = defaultdict(float)
        for question in questions:
            for turn in question.evidence if question.in_overall else ():
                shares[turn] += 1 / len(question.evidence)
        self._kept = _most_valuable({item: shares[item.turn.id] for item in items if item.turn.id in shares}, budget)
        self._stale = {turn for question in questions for turn in question.stale_evidence}

    def victims(self, store: TurnStore) -> Iterator[tuple[Item, str]]:
        spare = [item for item in store.held if item not in self._kept]
        return ((item, "not needed") for item in sorted(spare, key=lambda item: item.turn.id not in self._stale))


def _most_valuable(values: Mapping[Item, float], budget: int) -> set[Item]:
    """The knapsack, solved exactly: a greedy choice could be beaten, and would be no ceiling."""
    if sum(item.tokens for item in values) <= budget:
        return set(values)
    best, taken = np.zeros(budget + 1), {}
    for item, value in values.items():
        if item.tokens <= budget:
            with_it = np.concatenate([np.zeros(item.tokens), best[: budget + 1 - item.tokens] + value])
            taken[item] = with_it > best
            best = np.maximum(best, with_it)
    chosen = set()
    for item in reversed(taken):
        if taken[item][budget]:
            chosen.add(item)
            budget -= item.tokens
    return chosen
