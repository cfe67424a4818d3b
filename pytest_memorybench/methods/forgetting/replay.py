"""Replaying one history into many stores, with the same writes and practice queries for each."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

import numpy as np

from pytest_memorybench.core.types import Session
from pytest_memorybench.methods.forgetting.policies import (
    CauseAware,
    LowestFirst,
    NoEviction,
    at_random,
    heat,
    strength,
)
from pytest_memorybench.methods.forgetting.statements import terms_of
from pytest_memorybench.methods.forgetting.store import Item, Policy, TurnStore
from pytest_memorybench.support.grouping import grouped

CAUSE_AWARE = "cause-aware"
# Each is made from a seed, and so cannot know a question.
POLICIES: dict[str, Callable[[str], Policy]] = {
    "none": lambda _: NoEviction(),
    "random": at_random,
    "fifo": lambda _: LowestFirst("oldest", lambda use, store: 0),
    "lru": lambda _: LowestFirst("longest unused", lambda use, store: use.tick),
    "lfu": lambda _: LowestFirst("least used", lambda use, store: use.count),
    "heat": lambda _: LowestFirst("coldest", heat),
    "ebbinghaus": lambda _: LowestFirst("weakest", strength),
    CAUSE_AWARE: lambda _: CauseAware(),
}


def items_of(sessions: Sequence[Session]) -> list[Item]:
    turns = [(turn, place, session.time) for place, session in enumerate(sessions) for turn in session.turns]
    return [Item(turn, number, place, time) for number, (turn, place, time) in enumerate(turns)]


def replay(items: Sequence[Item], stores: Sequence[TurnStore], silent: Collection[Item] = ()) -> None:
    """As an agent would, look each turn up in the earlier sessions before storing it. `silent` ones are only stored."""
    earlier = _Earlier()
    for place, session in grouped(items, lambda item: item.session).items():
        rankings = [earlier.ranked(item.turn.text) for item in session if item not in silent]
        for store in stores:
            store.begin(place, session[0].time)
            for ranking in rankings:
                store.practise(ranking)
            store.write(session)
        earlier.extend(session)


class _Earlier:
    """Keyword search that grows a session at a time, so that no ranking owes anything to later turns."""

    def __init__(self) -> None:
        self._items: list[Item] = []
        self._holding: defaultdict[str, list[int]] = defaultdict(list)

    def extend(self, items: Sequence[Item]) -> None:
        for item in items:
            for term in set(terms_of(item.turn.text)):
                self._holding[term].append(len(self._items))
            self._items.append(item)

    def ranked(self, query: str) -> list[Item]:
        """By the summed rarity of the shared terms, the newer first among equals."""
        scores = np.zeros(len(self._items), dtype=np.int64)
        for term in set(terms_of(query)):
            if holding := self._holding.get(term):
                # In whole thousandths, so that ties fall the same way on every machine.
                scores[holding] += round(1000 * math.log(1 + len(self._items) / len(holding)))
        matching = np.flatnonzero(scores)
        return [self._items[place] for place in matching[np.argsort(scores[matching], kind="stable")][::-1].tolist()]
