"""Keyword search: the default provider."""

from typing import Literal

from pytest_memorybench.core.provider import session_memory, turn_memories
from pytest_memorybench.core.types import Memory, Query, Session


class Bm25:
    """BM25 over single turns, or over whole sessions with `unit="session"`."""

    deterministic = True

    def __init__(self, namespace: str, unit: Literal["turn", "session"] = "turn") -> None:
        # Imported here, so that a process which only checks the options pays nothing for numpy.
        from pytest_memorybench.providers import keywords

        self.version = f"bm25s {keywords.VERSION}"
        self._unit = unit
        self._memories: list[Memory] = []
        self._build = keywords.KeywordIndex
        self._index: keywords.KeywordIndex | None = None

    def add(self, session: Session) -> None:
        self._memories += turn_memories(session) if self._unit == "turn" else [session_memory(session)]
        self._index = None

    def ready(self) -> None:
        self._index = self._index or self._build([memory.text for memory in self._memories])

    def search(self, query: Query, k: int) -> list[Memory]:
        self.ready()
        return [self._memories[position] for position in self._index.best(query.text, k)] if self._index else []
