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
        self._index = keywords.KeywordIndex()

    def add(self, session: Session) -> None:
        self._held.add(session)

    def forget(self, turn_id: str) -> None:
        self._held.forget(turn_id)
        self._index = type(self._index)()

    def ready(self) -> None:
        if new := self._held.items[len(self._index) :]:
            self._index.extend([memory.text for memory in new])

    def memories(self) -> list[Memory]:
        return self._held.memories()

    def search(self, query: Query, k: int) -> list[Memory]:
        self.ready()
        memories = self._held.items
        return [memories[position] for position in self._index.best(query.text, k)]
