"""The policies that go by age and use alone. Among equals, the older turn goes first."""

import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pytest_memorybench.methods.ebbinghaus.options import EbbinghausOptions
from pytest_memorybench.methods.forgetting.store import NEVER_STORED, Item, Policy, TurnStore, Use
from pytest_memorybench.methods.shared.messages import seconds_between

_HEAT_SECONDS = 1e7
_DAY = 86_400
_CURVE = EbbinghausOptions()


def heat(use: Use, store: TurnStore) -> float:
    """MemoryOS's heat, for a segment of one turn."""
    return use.count + math.exp(-seconds_between(use.time, store.now) / _HEAT_SECONDS)


def strength(use: Use, store: TurnStore) -> float:
    """On the forgetting curve of the method `ebbinghaus`."""
    return _CURVE.strength("fact", seconds_between(use.time, store.now) / _DAY, use.count)


class NoEviction(Policy):
    """What is stored stays, so a full store turns new turns away."""

    def victims(self, store: TurnStore) -> Iterator[tuple[Item, str]]:
        return ((item, NEVER_STORED) for item in reversed(list(store.held)))


@dataclass
class LowestFirst(Policy):
    """Drops the turns that are worth least, for this cause."""

    cause: str
    worth: Callable[[Use, TurnStore], float]

    def victims(self, store: TurnStore) -> Iterator[tuple[Item, str]]:
        return ((item, self.cause) for item in sorted(store.held, key=lambda item: self.worth(store.held[item], store)))


def at_random(seed: str) -> Policy:
    draw = random.Random(seed).random
    return LowestFirst("drawn", lambda use, store: draw())
