"""The floor and the ceiling: providers that never look at the question."""

from pytest_memorybench.core.provider import session_memory, turn_memories
from pytest_memorybench.core.types import Memory, Query, Session


class Recent:
    """The newest turns, newest first."""

    deterministic = True

    def __init__(self, namespace: str) -> None:
        self._turns: list[Memory] = []

    def add(self, session: Session) -> None:
        self._turns += turn_memories(session)

    def search(self, query: Query, k: int) -> list[Memory]:
        return self._turns[::-1][:k]


class FullContext:
    """The whole history as one memory, each session under its date."""

    deterministic = True

    def __init__(self, namespace: str) -> None:
        self._texts: list[str] = []
        self._ids: list[str] = []

    def add(self, session: Session) -> None:
        heading = f"[{session.time:%Y-%m-%d %H:%M}]\n" if session.time else ""
        self._texts.append(heading + session_memory(session).text)
        self._ids.append(session.id)

    def search(self, query: Query, k: int) -> list[Memory]:
        return [Memory("\n\n".join(self._texts), tuple(self._ids))][:k] if self._ids else []
