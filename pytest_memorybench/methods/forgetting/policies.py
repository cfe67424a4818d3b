"""The eviction policies: by age and use, by what a turn says, and by the answer key."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pytest_memorybench.core.question import Question
from pytest_memorybench.methods.ebbinghaus.options import EbbinghausOptions
from pytest_memorybench.methods.forgetting.statements import Statement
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
    """Drops the turns that are worth least, for this cause. Among equals, the older goes first."""

    cause: str
    worth: Callable[[Use, TurnStore], float]

    def victims(self, store: TurnStore) -> Iterator[tuple[Item, str]]:
        return ((item, self.cause) for item in sorted(store.held, key=lambda item: self.worth(store.held[item], store)))


def at_random(seed: str) -> Policy:
    draw = random.Random(seed).random
    return LowestFirst("drawn", lambda use, store: draw())


class CauseAware(Policy):
    """Drops redundant, superseded and expired turns first, judged by their text alone."""

    def __init__(self) -> None:
        # Keyed by speaker too, since "I" means a different person for each.
        self._saying: defaultdict[tuple[str, str], set[Item]] = defaultdict(set)
        self._particulars: Counter[str] = Counter()
        self._superseded: set[Item] = set()
        self._latest: dict[str, Item] = {}

    def written(self, item: Item, store: TurnStore) -> None:
        reading, speaker = item.reading, item.turn.speaker
        if reading.withdraws is not None:
            self._withdraw(item, reading.withdraws, store)
        for statement in reading.statements:
            if len(statement.changes) > 1 and (old := self._on_subject(speaker, statement.changes)):
                self._superseded.add(old)
        for key in _keys(item):
            self._saying[key].add(item)
        self._particulars.update(reading.particulars)
        self._latest[speaker] = item

    def dropped(self, item: Item) -> None:
        for key in _keys(item):
            self._saying[key].discard(item)
        self._particulars.subtract(item.reading.particulars)

    def victims(self, store: TurnStore) -> Iterator[tuple[Item, str]]:
        today = store.now and store.now.date()
        reasons: dict[str, Callable[[Item], bool]] = {
            "redundant": self._is_redundant,
            "superseded": self._superseded.__contains__,
            "expired": lambda item: bool(today and item.reading.due and item.reading.due < today),
            "distilled": self._is_distilled,
        }
        # Each is judged against what is held at that moment, so that of two twins one stays.
        for cause, applies in reasons.items():
            yield from ((item, cause) for item in list(store.held) if applies(item))
        coldest = sorted(store.held, key=lambda item: heat(store.held[item], store))
        for new in (False, True):
            group = [item for item in coldest if (item.session == store.session) == new]
            yield from ((item, "coldest") for item in group if not self._is_sole_source(item))
            yield from ((item, "coldest") for item in group if item in store.held)

    def _withdraw(self, request: Item, subject: frozenset[str], store: TurnStore) -> None:
        """A request to forget is obeyed at once, however much room there is."""
        speaker = request.turn.speaker
        meant = self._on_subject(speaker, subject) if subject else self._latest.get(speaker)
        if meant is not None and meant in store.held:
            store.drop(meant, "withdrawn")

    def _on_subject(self, speaker: str, terms: frozenset[str]) -> Item | None:
        """The speaker's turn with the closest statement, if they share half of the shorter one's terms."""
        best, closest = None, (0.0, 0)
        for item in {item for term in terms for item in self._saying[speaker, term]}:
            for statement in item.reading.statements:
                shared = len(terms & statement.terms)
                closeness = shared / len(terms | statement.terms), item.number
                enough = len(statement.terms) > 1 and 2 * shared >= min(len(terms), len(statement.terms))
                if enough and closeness > closest:
                    best, closest = item, closeness
        return best

    def _is_redundant(self, item: Item) -> bool:
        """Whether the turn states nothing, or one other turn states all that it does."""
        shared: set[Item] | None = None
        for statement in item.reading.statements:
            repeating = self._repeating(item, statement)
            if not (shared := repeating if shared is None else shared & repeating):
                return False
        return True

    def _is_distilled(self, item: Item) -> bool:
        """Whether each of the turn's statements is also in some other turn."""
        return all(self._repeating(item, statement) for statement in item.reading.statements)

    def _repeating(self, item: Item, statement: Statement) -> set[Item]:
        rarest = min([self._saying[item.turn.speaker, term] for term in statement.terms], key=len)
        return {
            other
            for other in rarest
            if other is not item and any(theirs.covers(statement) for theirs in other.reading.statements)
        }

    def _is_sole_source(self, item: Item) -> bool:
        return any(self._particulars[particular] == 1 for particular in item.reading.particulars)


def _keys(item: Item) -> set[tuple[str, str]]:
    return {(item.turn.speaker, term) for statement in item.reading.statements for term in statement.terms}


class Oracle(Policy):
    """The ceiling on evidence surviving: the one policy that is shown the answer key."""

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
