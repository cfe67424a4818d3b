"""Keyword search: the default provider."""

from pytest_memorybench.core.types import Memory, Query, Session
from pytest_memorybench.providers.plain import Unit, Verbatim


class Bm25:
    """BM25 over single turns, or over whole sessions with `unit="session"`."""

    deterministic = True

    def __init__(self, namespace: str, unit: Unit = "turn") -> None:
        # Imported here, so that a process which only checks the options pays nothing for numpy.
        from pytest_memorybench.providers import keywords

        self.version = f"bm25s {keywords.VERSION}"
        self._held = Verbatim(unit)
        self._build = keywords.KeywordIndex
        self._index: keywords.KeywordIndex | None = None

    def add(self, session: Session) -> None:
        self._held.add(session)
        self._index = None

    def forget(self, turn_id: str) -> None:
        self._held.forget(turn_id)
        self._index = None

    def ready(self) -> None:
        self._index = self._index or self._build([memory.text for memory in self._held.memories])

    def search(self, query: Query, k: int) -> list[Memory]:
        self.ready()
        memories = self._held.memories
        return [memories[position] for position in self._index.best(query.text, k)] if self._index else []
