"""The policies that go by age and use alone. Among equals, the older turn goes first."""

import math
import random
from abc import abstractmethod
from collections.abc import Iterator

from pytest_memorybench.methods.ebbinghaus.options import EbbinghausOptions
from pytest_memorybench.methods.forgetting.store import NEVER_STORED, Item, Policy, Store, Use
from pytest_memorybench.methods.shared.messages import seconds_between

_HEAT_SECONDS = 1e7
_DAY = 86_400
_CURVE = EbbinghausOptions()


def heat(use: Use, store: Store) -> float:
    """MemoryOS's heat, for a segment of one turn."""
    return use.count + math.exp(-seconds_between(use.time, store.now) / _HEAT_SECONDS)


class NoEviction(Policy):
    """What is stored stays, so a full store turns new turns away."""

    def victims(self, store: Store) -> Iterator[tuple[Item, str]]:
        return ((item, NEVER_STORED) for item in reversed(list(store.held)))


class _LowestFirst(Policy):
    cause: str

    def victims(self, store: Store) -> Iterator[tuple[Item, str]]:
        return ((item, self.cause) for item in sorted(store.held, key=lambda item: self.worth(store.held[item], store)))

    @abstractmethod
    def worth(self, use: Use, store: Store) -> float: ...


class Random(_LowestFirst):
    cause = "drawn"

    def __init__(self, seed: str) -> None:
        self._random = random.Random(seed)

    def worth(self, use: Use, store: Store) -> float:
        return self._random.random()


class Fifo(_LowestFirst):
    cause = "oldest"

    def worth(self, use: Use, store: Store) -> float:
        return 0


class Lru(_LowestFirst):
    cause = "longest unused"

    def worth(self, use: Use, store: Store) -> float:
        return use.tick


class Lfu(_LowestFirst):
    cause = "least used"

    def worth(self, use: Use, store: Store) -> float:
        return use.count


class Heat(_LowestFirst):
    cause = "coldest"

    def worth(self, use: Use, store: Store) -> float:
        return heat(use, store)


class Ebbinghaus(_LowestFirst):
    cause = "weakest"

    def worth(self, use: Use, store: Store) -> float:
        return _CURVE.strength("fact", seconds_between(use.time, store.now) / _DAY, use.count)
