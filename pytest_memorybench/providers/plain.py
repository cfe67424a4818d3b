"""Reference providers that ignore the question: nothing, the newest turns, and the whole history."""

from pytest_memorybench.core.types import Memory, Query, Session
from pytest_memorybench.providers.verbatim import Verbatim


class NoMemory:
    """Remembers nothing, to show what an answerer scores without a memory."""

    deterministic = True

    def __init__(self, namespace: str) -> None:
        pass

    def add(self, session: Session) -> None:
        pass

    def search(self, query: Query, k: int) -> list[Memory]:
        return []


class Recent(Verbatim):
    """The newest turns, newest first."""

    deterministic = True

    def __init__(self, namespace: str) -> None:
        super().__init__("turn")

    def search(self, query: Query, k: int) -> list[Memory]:
        return self.memories[::-1][:k]


class FullContext(Verbatim):
    """The whole history as one memory, each session under its date."""

    deterministic = True

    def __init__(self, namespace: str) -> None:
        super().__init__("session")

    def search(self, query: Query, k: int) -> list[Memory]:
        texts = [(f"[{each.time:%Y-%m-%d %H:%M}]\n" if each.time else "") + each.text for each in self.memories]
        sources = tuple(source for each in self.memories for source in each.sources)
        return [Memory("\n\n".join(texts), sources)][:k] if texts else []
