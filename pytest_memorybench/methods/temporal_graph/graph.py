"""Entities, and facts that know both when they were true and when they were learnt."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from pytest_memorybench.core.types import Memory
from pytest_memorybench.methods.shared.index import Index
from pytest_memorybench.methods.shared.messages import DatedTurn, ids_of, without
from pytest_memorybench.models.base import Embedder


@dataclass(eq=False)
class Entity:
    name: str
    summary: str
    mentions: int = 1
    facts: list["GraphFact"] = field(default_factory=list)
    # The messages that mention it.
    episodes: list[DatedTurn] = field(default_factory=list)

    @property
    def text(self) -> str:
        return f"{self.name}: {self.summary}" if self.summary else self.name

    @property
    def neighbours(self) -> list["Entity"]:
        """Each once for every fact that it shares."""
        return [end for fact in self.facts for end in fact.ends if end is not self]


@dataclass(eq=False)
class GraphFact:
    # Two entities, or none for a message that is kept whole because the model could not read it.
    ends: tuple[Entity, ...]
    relation: str
    sentence: str
    episodes: list[DatedTurn]
    # When it was true in the world.
    valid_at: datetime | None = None
    invalid_at: datetime | None = None

    @property
    def created_at(self) -> datetime | None:
        return self.episodes[0].time

    @property
    def mentions(self) -> int:
        return len(self.episodes)

    @property
    def memory(self) -> Memory:
        # An unknown date is left out: small models copy any filler into their answers.
        known = [f"{word} {at:%Y-%m-%d}" for word, at in (("from", self.valid_at), ("until", self.invalid_at)) if at]
        text = f"{self.sentence} ({' '.join(known)})" if known else self.sentence
        return Memory(text, ids_of(self.episodes), self.created_at)


@dataclass(eq=False)
class Community:
    members: list[Entity]
    name: str = ""
    summary: str = ""

    @property
    def text(self) -> str:
        return f"{self.name}: {self.summary}"


class Graph:
    def __init__(self, embedder: Embedder) -> None:
        self.entities: Index[Entity] = Index(embedder)
        self.facts: Index[GraphFact] = Index(embedder)
        self.communities: Index[Community] = Index(embedder)

    def link(self, fact: GraphFact) -> None:
        self.facts.put(fact, fact.sentence)
        for end in fact.ends:
            end.facts.append(fact)

    def remove_episode(self, turn_id: str) -> None:
        """Delete the facts and entities that no other message supports."""
        items: list[GraphFact | Entity] = [*self.facts, *self.entities]
        for item in items:
            item.episodes = without(turn_id, item.episodes)
        for fact in self.facts.remove_all(lambda fact: not fact.episodes):
            for end in fact.ends:
                end.facts.remove(fact)
        self.entities.remove_all(lambda entity: not entity.episodes)


def settle_contradiction(one: GraphFact, other: GraphFact) -> None:
    """Close the fact that began earlier, where the later one begins."""
    if one.valid_at is None or other.valid_at is None or one.valid_at == other.valid_at:
        return
    earlier, change = (one, other.valid_at) if one.valid_at < other.valid_at else (other, one.valid_at)
    earlier.invalid_at = min(earlier.invalid_at or change, change)


def breadth_first(origins: Iterable[Entity], depth: int) -> tuple[list[GraphFact], list[Entity]]:
    """The facts and the further entities within `depth` edges, nearest first."""
    level = list(dict.fromkeys(origins))
    seen = set(level)
    facts: dict[GraphFact, None] = {}
    reached: list[Entity] = []
    for _ in range(depth):
        facts |= dict.fromkeys(fact for entity in level for fact in entity.facts)
        level = list(dict.fromkeys(other for entity in level for other in entity.neighbours if other not in seen))
        seen.update(level)
        reached += level
    return list(facts), reached
