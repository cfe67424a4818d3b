"""A history kept word for word, and the reference providers that ignore the question: none, the newest, or all."""

from dataclasses import replace
from typing import Literal

from pytest_memorybench.core.provider import session_memory, turn_memories
from pytest_memorybench.core.types import Memory, Query, Session, Turn

Unit = Literal["turn", "session"]


class Verbatim:
    """One memory for each turn, or for each session, oldest first."""

    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.items: list[Memory] = []
        # Each session, with those of its turns that are not forgotten.
        self._sessions: list[tuple[Session, tuple[Turn, ...]]] = []

    def add(self, session: Session) -> None:
        self._sessions.append((session, session.turns))
        self.items += self._memories_of(session, session.turns)

    def forget(self, turn_id: str) -> None:
        self._sessions = [(each, tuple(t for t in kept if t.id != turn_id)) for each, kept in self._sessions]
        self.items = [memory for each, kept in self._sessions for memory in self._memories_of(each, kept)]

    def memories(self) -> list[Memory]:
        return list(self.items)

    def _memories_of(self, session: Session, kept: tuple[Turn, ...]) -> list[Memory]:
        if len(kept) == len(session.turns):
            return turn_memories(session) if self.unit == "turn" else [session_memory(session)]
        rest = replace(session, turns=kept)
        if self.unit == "turn" or not kept:
            return turn_memories(rest)
        # The session's id would still claim the forgotten turns.
        return [replace(session_memory(rest), sources=tuple(turn.id for turn in kept))]


class NoMemory:
    """Remembers nothing, to show what an answerer scores without a memory."""

    deterministic = True

    def __init__(self, namespace: str) -> None:
        pass

    def add(self, session: Session) -> None:
        pass

    def search(self, query: Query, k: int) -> list[Memory]:
        return []

    def memories(self) -> list[Memory]:
        return []


class Recent(Verbatim):
    """The newest turns, newest first."""

    deterministic = True

    def __init__(self, namespace: str) -> None:
        super().__init__("turn")

    def search(self, query: Query, k: int) -> list[Memory]:
        return self.items[::-1][:k]


class FullContext(Verbatim):
    """The whole history as one memory, each session under its date."""

    deterministic = True

    def __init__(self, namespace: str) -> None:
        super().__init__("session")

    def search(self, query: Query, k: int) -> list[Memory]:
        return self.memories()[:k]

    def memories(self) -> list[Memory]:
        texts = [(f"[{each.time:%Y-%m-%d %H:%M}]\n" if each.time else "") + each.text for each in self.items]
        sources = tuple(source for each in self.items for source in each.sources)
        return [Memory("\n\n".join(texts), sources)] if texts else []
