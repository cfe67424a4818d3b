"""Finding the turns behind what a provider returned."""

import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime

from pytest_memorybench.core.provider import spoken
from pytest_memorybench.core.types import Memory, Session, Turn

# A turn with fewer words and fewer characters than this could stand inside any text by chance.
_DISTINCTIVE_WORDS = 4
_DISTINCTIVE_CHARS = 20
# A system that paraphrases repeats a turn now and then, which must not pass for traceable results.
_TRACEABLE_SHARE = 0.1


def can_be_traced(*, sourced: int, traced: int, untraced: int) -> bool:
    """Decide from counts of memories: with real sources, traced by their text, and neither (blank ones aside)."""
    return sourced > 0 or traced >= _TRACEABLE_SHARE * (traced + untraced)


class Tracer:
    """The turns of one history, by id and by text."""

    def __init__(self, sessions: Sequence[Session]) -> None:
        self.turns: dict[str, tuple[Turn, datetime | None]] = {}
        self.session_of: dict[str, str] = {}
        self._covered_by: dict[str, tuple[str, ...]] = {}
        for session in sessions:
            self._covered_by[session.id] = tuple(turn.id for turn in session.turns)
            self.session_of[session.id] = session.id
            for turn in session.turns:
                self.turns[turn.id] = (turn, session.time)
                self.session_of[turn.id] = session.id
                self._covered_by[turn.id] = (turn.id,)
        self._texts: _TextIndex | None = None

    def real(self, sources: Iterable[str]) -> tuple[str, ...]:
        """Those of the ids that name a turn or a session of this history."""
        return tuple([source for source in sources if source in self._covered_by])

    def expand(self, sources: Sequence[str]) -> tuple[str, ...]:
        """The distinct turn ids that real sources stand for."""
        if len(sources) == 1:
            return self._covered_by[sources[0]]
        return tuple(dict.fromkeys(turn for source in sources for turn in self._covered_by[source]))

    def by_text(self, text: str) -> tuple[str, ...]:
        """The ids of the turns whose text this text holds."""
        self._texts = self._texts or _TextIndex(turn for turn, _ in self.turns.values())
        return self._texts.find(text)

    def trace(self, memory: Memory) -> tuple[str, ...]:
        """The ids of the turns that a memory covers: by its sources, or failing those by its text."""
        return self.expand(self.real(memory.sources) or self.by_text(memory.text))


class _TextIndex:
    def __init__(self, turns: Iterable[Turn]) -> None:
        self._exact: dict[str, list[str]] = {}
        distinctive: dict[str, list[str]] = {}
        for turn in turns:
            text = _normal(turn.text)
            if text:
                self._exact.setdefault(text, []).append(turn.id)
                self._exact.setdefault(_normal(spoken(turn)), []).append(turn.id)
            if len(text) >= _DISTINCTIVE_CHARS or text.count(" ") + 1 >= _DISTINCTIVE_WORDS:
                distinctive.setdefault(text, []).append(turn.id)
        self._longest_first = sorted(distinctive.items(), key=lambda entry: -len(entry[0]))
        self._known: dict[int, tuple[str, ...]] = {}

    def find(self, text: str) -> tuple[str, ...]:
        key = hash(text)
        if key not in self._known:
            normal = _normal(text)
            self._known[key] = tuple(self._exact.get(normal) or self._held_by(normal))
        return self._known[key]

    def _held_by(self, text: str) -> list[str]:
        found: list[tuple[int, list[str]]] = []
        for turn_text, ids in self._longest_first:
            if turn_text in text:
                found.append((text.index(turn_text), ids))
                # Blanked, so that a shorter turn that this one merely quotes gets no credit.
                text = text.replace(turn_text, "\n" * len(turn_text))
        return [turn_id for _, ids in sorted(found) for turn_id in ids]


def _normal(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())
