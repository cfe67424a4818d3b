"""Entries that are found by their abstraction or their cues, never by their details."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from pytest_memorybench.methods.shared.index import Index
from pytest_memorybench.methods.shared.messages import Message, plain
from pytest_memorybench.models.base import Embedder


@dataclass(eq=False)
class Episode:
    messages: list[Message]
    summary: str = ""


@dataclass(eq=False)
class Entry:
    abstraction: str
    value: str
    messages: list[Message]
    episodes: list[Episode]
    cues: list[str] = field(default_factory=list)
    # Earlier values, oldest first.
    history: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return f"{self.abstraction}: {self.value}" if self.value else self.abstraction


class Store:
    def __init__(self, embedder: Embedder) -> None:
        self.entries: Index[Entry] = Index(embedder)
        self.cues: Index[str] = Index(embedder)
        self._anchored: dict[str, list[Entry]] = {}

    def insert(self, entry: Entry) -> None:
        self.entries.put(entry, entry.abstraction, words=entry.text)
        self.cues.put_all({cue: cue for cue in entry.cues if cue not in self._anchored})
        for cue in entry.cues:
            self._anchored.setdefault(cue, []).append(entry)

    def remove(self, entry: Entry) -> None:
        self.entries.remove(entry)
        for cue in entry.cues:
            self._anchored[cue].remove(entry)
            if not self._anchored[cue]:
                del self._anchored[cue]
                self.cues.remove(cue)

    def anchored_by(self, cues: Iterable[str]) -> list[Entry]:
        return list(dict.fromkeys(entry for cue in cues for entry in self._anchored[cue]))

    def twin_of(self, new: Entry) -> Entry | None:
        return next((entry for entry in self.entries if plain(entry.text) == plain(new.text)), None)


def distinct_cues(cues: Sequence[str], abstraction: str, most: int) -> list[str]:
    return [cue for cue in dict.fromkeys(map(plain, cues)) if cue and cue != plain(abstraction)][:most]
