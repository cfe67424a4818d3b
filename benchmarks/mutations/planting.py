"""A change to a memory system, and the provider that has it."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal
from unittest import mock

from benchmarks.mutations.extracting import FactStore
from pytest_memorybench import Memory, Query, Session, Turn
from pytest_memorybench.models import embedding
from pytest_memorybench.providers.bm25 import Bm25
from pytest_memorybench.providers.dense import Dense
from pytest_memorybench.providers.mem0 import Mem0

Stage = Literal["not-stored", "damaged", "outranked", "cut-off"]
Write = Callable[[Session], Iterable[Session]]
Read = Callable[[list[Memory]], Iterable[Memory]]
Search = Callable[["Store", Query, int], Iterable[Memory]]

_SYSTEMS = {"bm25": Bm25, "dense": Dense, "mem0": Mem0, "rules": FactStore, "observations": FactStore}


@dataclass(frozen=True)
class Change:
    name: str
    # Where a question that it loses is lost. None for a harmless change.
    stage: Stage | None = None
    system: Literal["bm25", "dense", "mem0", "rules", "observations"] = "bm25"
    dataset: str = "locomo"
    # What is stored for a session.
    write: Write = lambda session: [session]
    # Alters the system once all sessions have been added.
    tamper: Callable[["Store"], object] = lambda store: None
    search: Search = lambda store, query, k: store.system.search(query, k)
    # What is returned for a search's results.
    read: Read = lambda memories: memories
    # The system that makes the baseline, if that is not the plain one.
    base: "Change | None" = None
    path: Literal["write", "read"] = field(default="read", kw_only=True)

    @property
    def unchanged(self) -> "Change":
        return self.base or Change(self.system, system=self.system, dataset=self.dataset)


class Store:
    deterministic = True
    change: Change
    # The instances of earlier histories.
    earlier: list["Store"]

    def __init__(self, namespace: str) -> None:
        with _cached_embeddings():
            self.system: Any = _SYSTEMS[self.change.system](namespace)
        self.sessions: list[Session] = []
        self.queries: list[Query] = []

    def add(self, session: Session) -> None:
        self.sessions.append(session)
        for stored in self.change.write(session):
            self.system.add(stored)

    def ready(self) -> None:
        self.system.ready()
        self.change.tamper(self)

    def search(self, query: Query, k: int) -> list[Memory]:
        self.queries.append(query)
        return list(self.change.read(list(self.change.search(self, query, k))))

    def memories(self) -> list[Memory]:
        """What the system holds: a change to `search` or `read` hides nothing here."""
        return self.system.memories()

    def close(self) -> None:
        # Only the last is kept, and it stays open for a change that reads from it.
        self.earlier[:] = [self]


def planted(change: Change) -> type[Store]:
    """A provider's class. All have one name, so that they share their baselines."""
    return type("Store", (Store,), {"change": change, "earlier": []})


def each_turn(edit: Callable[[Turn], Turn | None]) -> Write:
    """Stores what `edit` makes of each turn, and nothing for None."""
    return lambda session: [replace(session, turns=tuple(filter(None, map(edit, session.turns))))]


def stored_text(edit: Callable[[str], str]) -> Write:
    return each_turn(lambda turn: replace(turn, text=edit(turn.text)))


def stored_time(edit: Callable[[Any], Any]) -> Write:
    return lambda session: [replace(session, time=edit(session.time))]


def returned_text(edit: Callable[[str], str]) -> Read:
    return lambda memories: [replace(memory, text=edit(memory.text)) for memory in memories]


def returned_time(edit: Callable[[Any], Any]) -> Read:
    return lambda memories: [replace(memory, time=edit(memory.time)) for memory in memories]


def asked(edit: Callable[[str], str]) -> Search:
    return lambda store, query, k: store.system.search(replace(query, text=edit(query.text)), k)


def edited_vectors(edit: Callable[[Any], Any]) -> Callable[[Store], None]:
    """Alters each block of vectors that `dense` holds."""

    def tamper(store: Store) -> None:
        store.system._blocks[:] = map(edit, store.system._blocks)

    return tamper


@contextlib.contextmanager
def _cached_embeddings() -> Iterator[None]:
    """mem0 is run without the cache, to time it fairly. Here that would only make each run slow."""
    make = embedding.embedder
    with mock.patch.object(embedding, "embedder", lambda spec, runtime, cache=True: make(spec, runtime)):
        yield
