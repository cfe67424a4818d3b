"""A store of whole turns under a budget of tokens. Its policy decides what goes."""

import functools
import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from pytest_memorybench.core.provider import spoken
from pytest_memorybench.core.types import Turn
from pytest_memorybench.methods.forgetting.statements import TurnContent, read
from pytest_memorybench.models import tokens

# The memories that one practice query uses.
RECALLED = 3
NEVER_STORED = "never stored"


@dataclass(eq=False)
class Item:
    """A turn, shared by all the stores that replay its history."""

    turn: Turn
    # Its place among the history's turns, and that of its session.
    number: int
    session: int
    time: datetime | None

    @functools.cached_property
    def tokens(self) -> int:
        return tokens.likely(spoken(self.turn))

    @functools.cached_property
    def reading(self) -> TurnContent:
        return read(self.turn.text, self.time)


@dataclass(slots=True)
class Use:
    """An item's last access, which may be its write, and how often it was retrieved."""

    tick: int
    time: datetime | None
    count: int = 0


class Policy(ABC):
    """One instance serves one store."""

    @abstractmethod
    def victims(self, store: "TurnStore") -> Iterator[tuple[Item, str]]:
        """Held items, each with its cause, in the order to drop them. Each is gone before the next is asked for."""

    def written(self, item: Item, store: "TurnStore") -> None:  # noqa: B027 - most policies keep no notes
        """The item has just been stored."""

    def dropped(self, item: Item) -> None:  # noqa: B027
        """The item has just left the store."""


class TurnStore:
    def __init__(self, policy: Policy, budget: int) -> None:
        self.budget = budget
        # In the order of writing.
        self.held: dict[Item, Use] = {}
        # The cause for each item that is gone.
        self.gone: dict[Item, str] = {}
        self.tokens = 0
        # The most that was held at the end of any session.
        self.peak = 0
        self.now: datetime | None = None
        self.session = 0
        self._policy = policy
        self._ticks = itertools.count()

    def begin(self, session: int, time: datetime | None) -> None:
        self.session, self.now = session, time or self.now

    def practise(self, ranking: Iterable[Item]) -> None:
        """Record a retrieval of the top-ranked items that are still held."""
        for item in itertools.islice(filter(self.held.__contains__, ranking), RECALLED):
            use = self.held[item]
            use.tick, use.time, use.count = next(self._ticks), self.now, use.count + 1

    def write(self, items: Sequence[Item]) -> None:
        """Take in a session, then drop items until the rest fit."""
        for item in items:
            self.held[item] = Use(next(self._ticks), self.now)
            self.tokens += item.tokens
            self._policy.written(item, self)
        if self.tokens > self.budget:
            for item, cause in self._policy.victims(self):
                self.drop(item, cause)
                if self.tokens <= self.budget:
                    break
        self.peak = max(self.peak, self.tokens)

    def drop(self, item: Item, cause: str) -> None:
        del self.held[item]
        self.tokens -= item.tokens
        self.gone[item] = cause
        self._policy.dropped(item)
