"""The instances under test: every call is paid from an allowance first, and every namespace is deleted afterwards."""

from collections.abc import Sequence
from dataclasses import dataclass

from pytest_memorybench.core.errors import MemorybenchError
from pytest_memorybench.core.provider import new_namespace, spoken
from pytest_memorybench.core.secrets import redact
from pytest_memorybench.core.types import Memory, Query, Session
from pytest_memorybench.runs.conformance.facts import ASKED_AT
from pytest_memorybench.runs.handle import ProviderHandle
from pytest_memorybench.runs.registry import ProviderSpec

K = 10
# An instance may be a server of some hundred megabytes.
_MOST_SHARED = 3
_SHOWN = 4


class Spent(BaseException):
    """The allowance is used up. Not an `Exception`, which hypothesis would take for a failure, and shrink."""


@dataclass
class Allowance:
    """What one property may still use, shrinking included."""

    calls: int = 120
    turns: int = 240

    def take(self, calls: int, turns: int = 0) -> None:
        if calls > self.calls or turns > self.turns:
            raise Spent
        self.calls -= calls
        self.turns -= turns


class Store:
    """One namespace."""

    def __init__(self, bench: "Bench", handle: ProviderHandle) -> None:
        self._bench, self.handle = bench, handle
        self.sessions: list[Session] = []

    def fill(self, sessions: Sequence[Session]) -> "Store":
        self._bench.allowance.take(len(sessions) + self.handle.has("ready"), sum(len(s.turns) for s in sessions))
        self._bench.note(self, *_describe(sessions))
        for session in sessions:
            self.sessions.append(session)
            self.handle.add(session)
        self.handle.ready()
        return self

    def search(self, question: str, k: int = K) -> list[Memory]:
        """All that the provider returned, which may be more than k."""
        self._bench.allowance.take(1)
        self._bench.note(self, f"search {question!r}, k={k}")
        memories = self.handle.search(Query(question, ASKED_AT), k)
        shown = ", ".join(_shorten(memory.text, 50) for memory in memories[:2])
        self._bench.note(self, f"  gave {len(memories)}: {shown}{', ...' * (len(memories) > 2)}".removesuffix(": "))
        return memories

    def close(self) -> None:
        self._bench.note(self, "delete and close")
        self._bench.release(self)


class Bench:
    def __init__(self, spec: ProviderSpec, run_id: str, timeout: float | None) -> None:
        self.allowance = Allowance()
        # What went wrong while a namespace was deleted or closed.
        self.leftovers: list[str] = []
        self._spec, self._run_id, self._timeout = spec, run_id, timeout
        self._open: list[Store] = []
        self._shared: dict[tuple[Session, ...], Store] = {}
        self._steps: list[tuple[Store, str]] = []

    def new(self) -> Store:
        """An empty namespace, for this example alone."""
        # Its deletion and closing are paid for now, so that they are never refused.
        self.allowance.take(3)
        store = Store(self, ProviderHandle(self._spec.create, new_namespace(self._run_id), self._timeout))
        self._open.append(store)
        return store

    def holding(self, sessions: tuple[Session, ...]) -> Store:
        """A namespace with this history. Examples share it, since an ingest may cost money."""
        store = self._shared.pop(sessions, None)
        if store is None:
            if len(self._shared) >= _MOST_SHARED:
                cheapest = min(self._shared, key=lambda held: sum(len(session.turns) for session in held))
                self.release(self._shared.pop(cheapest))
            store = self.new().fill(sessions)
        else:
            self.note(store, *_describe(sessions))
        self._shared[sessions] = store
        return store

    def note(self, store: Store, *lines: str) -> None:
        self._steps += [(store, line) for line in lines]

    def transcript(self) -> list[str]:
        """What this example has done so far. Where it used several namespaces, each has a letter."""
        letters = {store: chr(ord("A") + n) for n, store in enumerate(dict.fromkeys(s for s, _ in self._steps))}
        return [f"{letters[store]}: {line}" if len(letters) > 1 else line for store, line in self._steps]

    def end_example(self, *, keep_shared: bool = True) -> None:
        self._steps = []
        if not keep_shared:
            self._shared.clear()
        for store in [store for store in self._open if store not in self._shared.values()]:
            self.release(store)

    def release(self, store: Store) -> None:
        self._open.remove(store)
        try:
            store.handle.close()
        except MemorybenchError as error:
            self.leftovers.append(f"{store.handle.namespace}: {error}")


def _describe(sessions: Sequence[Session]) -> list[str]:
    lines = [
        f"add {turn.id} ({session.time.date() if session.time else 'no date'}, {turn.role}) {_shorten(spoken(turn))}"
        for session in sessions
        for turn in session.turns
    ]
    if len(lines) > _SHOWN:
        lines[2:-1] = [f"add {len(lines) - 3} more turns"]
    return lines


def _shorten(text: str, most: int = 80) -> str:
    text = redact(text)
    if len(text) <= most:
        return repr(text)
    return f"{text[: most // 2]!r} ... {text[-most // 2 :]!r} ({len(text):,} characters)"
