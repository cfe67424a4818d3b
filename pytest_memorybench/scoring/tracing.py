"""Finding the turns behind what a provider returned."""

import functools
import itertools
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime

import msgspec

from pytest_memorybench.core.provider import spoken
from pytest_memorybench.core.types import Memory, Session, Turn
from pytest_memorybench.scoring.wording import letters_of

# A turn with fewer words and fewer characters than this could stand inside any text by chance.
_DISTINCTIVE_WORDS = 4
_DISTINCTIVE_CHARS = 20
# A system that paraphrases repeats a turn now and then, which must not pass for traceable results.
_TRACEABLE_SHARE = 0.1


def can_be_traced(*, sourced: int, traced: int, untraced: int) -> bool:
    """Decide from counts of memories: with real sources, traced by their text, and neither (blank ones aside)."""
    return sourced > 0 or traced >= _TRACEABLE_SHARE * (traced + untraced)


class Place(msgspec.Struct, gc=False):
    """Where a turn stands: how many turns come before and after it, in its session and in its history."""

    in_session: tuple[int, int]
    in_history: tuple[int, int]
    # The date of the history's last turn.
    history_ends: datetime | None = None


class Tracer:
    """The turns of one history, by id and by text."""

    def __init__(self, sessions: Sequence[Session]) -> None:
        self.turns: dict[str, tuple[Turn, datetime | None]] = {}
        self.session_of: dict[str, str] = {}
        self._covered_by: dict[str, tuple[str, ...]] = {}
        self._numbers: dict[str, int] = {}
        self._sessions = 0
        self._punctuated, self._unpunctuated = _TextIndex(_normal), _TextIndex(letters_of)
        self._found: dict[int, tuple[str, ...]] = {}
        self.single_turn = functools.lru_cache(maxsize=2048)(
            functools.partial(_single_turn, self.turns, self.session_of)
        )
        self.catch_up(sessions)

    def catch_up(self, sessions: Sequence[Session]) -> "Tracer":
        """Take in those of the history's sessions so far that it does not hold yet."""
        for session in sessions[self._sessions :]:
            self._covered_by[session.id] = tuple(turn.id for turn in session.turns)
            self.session_of[session.id] = session.id
            for turn in session.turns:
                self._numbers.setdefault(turn.id, len(self.turns))
                self.turns[turn.id] = (turn, session.time)
                self.session_of[turn.id] = session.id
                self._covered_by[turn.id] = (turn.id,)
            self._punctuated.waiting += session.turns
            self._unpunctuated.waiting += session.turns
        self._sessions = len(sessions)
        self._found.clear()
        self.single_turn.cache_clear()
        return self

    def real(self, sources: Iterable[str]) -> tuple[str, ...]:
        """Those of the ids that name a turn or a session of this history."""
        return tuple([source for source in sources if source in self._covered_by])

    def expand(self, sources: Sequence[str]) -> tuple[str, ...]:
        """The distinct turn ids that real sources stand for."""
        if len(sources) == 1:
            return self._covered_by[sources[0]]
        return tuple(dict.fromkeys(itertools.chain.from_iterable(map(self._covered_by.__getitem__, sources))))

    def place_of(self, turn: str) -> Place:
        session, number = self._covered_by[self.session_of[turn]], self._numbers[turn]
        earlier = number - self._numbers[session[0]]
        _, ends = next(reversed(self.turns.values()))
        return Place((earlier, len(session) - earlier - 1), (number, len(self.turns) - number - 1), ends)

    def by_text(self, text: str) -> tuple[str, ...]:
        """The ids of the turns whose text this text holds: with their punctuation, or failing that without it."""
        key = hash(text)
        if key not in self._found:
            self._found[key] = self._punctuated.find(text) or self._unpunctuated.find(text)
        return self._found[key]

    def trace(self, memory: Memory) -> tuple[str, ...]:
        """The ids of the turns that a memory covers: by its sources, or failing those by its text."""
        return self.expand(self.real(memory.sources) or self.by_text(memory.text))


def _single_turn(
    turns: Mapping[str, tuple[Turn, datetime | None]], session_of: Mapping[str, str], sources: tuple[str, ...]
) -> tuple[str | None, tuple[str, ...]]:
    """Where the sources name just one turn: that turn with its speaker, and its session."""
    if len(sources) != 1 or sources[0] not in turns:
        return None, ()
    return spoken(turns[sources[0]][0]), (session_of[sources[0]],)


class _TextIndex:
    """Finds turns by their text, as `normal` writes it."""

    def __init__(self, normal: Callable[[str], str]) -> None:
        # Turns are indexed only once a text is looked for.
        self.waiting: list[Turn] = []
        self._normal = normal
        self._exact: dict[str, list[str]] = {}
        self._distinctive: dict[str, list[str]] = {}

    def find(self, text: str) -> tuple[str, ...]:
        for turn in self.waiting:
            if said := self._normal(turn.text):
                self._exact.setdefault(said, []).append(turn.id)
                self._exact.setdefault(self._normal(spoken(turn)), []).append(turn.id)
                if len(said) >= _DISTINCTIVE_CHARS or said.count(" ") + 1 >= _DISTINCTIVE_WORDS:
                    self._distinctive.setdefault(said, []).append(turn.id)
        self.waiting.clear()
        normal = self._normal(text)
        return tuple(self._exact.get(normal) or self._held_by(normal))

    def _held_by(self, text: str) -> list[str]:
        found: list[tuple[int, list[str]]] = []
        for turn_text in sorted(filter(text.__contains__, self._distinctive), key=len, reverse=True):
            if turn_text in text:
                found.append((text.index(turn_text), self._distinctive[turn_text]))
                # Blanked, so that a shorter turn that this one merely quotes gets no credit.
                text = text.replace(turn_text, "\n" * len(turn_text))
        return [turn_id for _, ids in sorted(found) for turn_id in ids]


def _normal(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())
