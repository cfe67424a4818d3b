"""Finding the turns behind what a provider returned, by what its text says. Sources and dates are only hints."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from typing import NamedTuple

import msgspec

from pytest_memorybench.core.provider import spoken
from pytest_memorybench.core.types import Memory, Session, Turn
from pytest_memorybench.scoring.paraphrases import ParaphraseIndex, Reading
from pytest_memorybench.scoring.quotes import QuoteIndex
from pytest_memorybench.scoring.terms import Words, plain_words, sentences_in, terms_of, words_in

# The support that one sentence needs, and that a long narrative needs on average: its joining words match nothing.
_SENTENCE_SUPPORT, _NARRATIVE_SUPPORT = 0.57, 0.42
# Beside a quotation, fewer words than this are taken for its label, such as a speaker and a date.
_LABEL_WORDS = 6


class Place(msgspec.Struct, gc=False):
    """Where a turn stands: how many turns come before and after it, in its session and in its history."""

    in_session: tuple[int, int]
    in_history: tuple[int, int]
    # The date of the history's last turn.
    history_ends: datetime | None = None


class Match(NamedTuple):
    """The part of a memory that says a turn, by its offsets. `words` are those that they share; None for a quote."""

    start: int
    end: int
    words: str | None = None


class Trace(NamedTuple):
    """What one memory says of the history."""

    # By the id of each turn that it covers, in the order of its text.
    matches: Mapping[str, Match]
    supported: bool
    # Whether its text bears out all the turns and sessions that it names; None if it names none.
    sources_right: bool | None
    # The real ones of those, or else the turns that it quotes.
    claimed: tuple[str, ...]
    # The matches as a row stores them, worked out once for all the questions that get this memory back.
    turns: tuple[str, ...]
    sessions: tuple[str, ...]
    words: dict[str, str] | None


class Tracer:
    """The turns of one history, by id and by what they say."""

    def __init__(self, sessions: Sequence[Session]) -> None:
        self.turns: dict[str, tuple[Turn, datetime | None]] = {}
        self.session_of: dict[str, str] = {}
        self._covered_by: dict[str, tuple[str, ...]] = {}
        self._numbers: dict[str, int] = {}
        self._sessions_on: dict[date, list[str]] = defaultdict(list)
        self._sessions = 0
        # A turn is indexed only once a memory needs that, which a store of whole turns never does.
        self._quotes, self._paraphrases = QuoteIndex(), ParaphraseIndex()
        self._unquoted: list[Turn] = []
        self._unread: list[tuple[Turn, tuple[str, ...]]] = []
        self._traces: dict[int, Trace] = {}
        self._readings: dict[int, Reading] = {}
        self.single_turn = functools.lru_cache(maxsize=2048)(
            functools.partial(_single_turn, self.turns, self.session_of)
        )
        self.catch_up(sessions)

    def catch_up(self, sessions: Sequence[Session]) -> "Tracer":
        """Take in those of the history's sessions so far that it does not hold yet."""
        for session in sessions[self._sessions :]:
            self._covered_by[session.id] = tuple(turn.id for turn in session.turns)
            self.session_of[session.id] = session.id
            if session.time:
                self._sessions_on[session.time.date()].append(session.id)
            for turn in session.turns:
                self._numbers.setdefault(turn.id, len(self.turns))
                self.turns[turn.id] = (turn, session.time)
                self.session_of[turn.id] = session.id
                self._covered_by[turn.id] = (turn.id,)
            self._unquoted += session.turns
        self._sessions = len(sessions)
        self._traces, self._readings = {}, {}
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

    def sessions_of(self, sources: Iterable[str]) -> tuple[str, ...]:
        """The distinct sessions that real sources lie in."""
        return tuple(dict.fromkeys(map(self.session_of.__getitem__, sources)))

    def place_of(self, turn: str) -> Place:
        session, number = self._covered_by[self.session_of[turn]], self._numbers[turn]
        earlier = number - self._numbers[session[0]]
        _, ends = next(reversed(self.turns.values()))
        return Place((earlier, len(session) - earlier - 1), (number, len(self.turns) - number - 1), ends)

    def quoted_in(self, text: str) -> tuple[str, ...]:
        """The ids of the turns that this text holds whole."""
        return tuple(turn for turn, match in self.trace(Memory(text)).matches.items() if match.words is None)

    def trace(self, memory: Memory) -> Trace:
        # By its hash, so that the texts of a long run are not kept.
        key = hash((memory.text, memory.sources, memory.time))
        return self._traces.get(key) or self._traces.setdefault(key, self._trace(memory))

    def trace_of(
        self, matches: Mapping[str, Match], supported: bool, sources_right: bool | None, claimed: tuple[str, ...]
    ) -> Trace:
        words = {turn: match.words for turn, match in matches.items() if match.words is not None}
        return Trace(
            matches, supported, sources_right, claimed, tuple(matches), self.sessions_of(matches), words or None
        )

    def _trace(self, memory: Memory) -> Trace:
        text, cited = memory.text, self.real(memory.sources)
        if self.single_turn(cited)[0] == text:
            return self.trace_of({cited[0]: Match(0, len(text))}, True, True, cited)
        for said in self._unquoted:
            self._unread.append((said, plain_words(said.text)))
            self._quotes.add(*self._unread[-1])
        self._unquoted.clear()
        found, hinted = words_in(text), set(self.expand(cited))
        if equal := self._quotes.equal_to(text, found.words):
            matches = dict.fromkeys(_preferring(hinted, equal), Match(0, len(text)))
            return self.trace_of(matches, True, self._bears_out(cited, matches), cited or tuple(matches))
        quotes = list(self._quotes.within(found, hinted))
        parts = [
            (turn, Match(found.starts[start], found.ends[end - 1]))
            for start, end, turns in quotes
            for turn in _preferring(hinted, turns)
        ]
        # A quotation counts as a sentence that is wholly supported.
        readings = [Reading({}, (end - start) / 3, 1.0) for start, end, _ in quotes]
        dated = self._sessions_on.get(memory.time.date(), ()) if memory.time else ()
        hints = frozenset([*cited, *self.sessions_of(cited), *dated])
        for start, end in _unquoted_sentences(found, quotes):
            readings.append(self._read(text, found, start, end, hints))
            parts += [(turn, _match(text, found, start, end, terms)) for turn, terms in readings[-1].covered.items()]
        matches = {}
        for turn, match in sorted(parts, key=lambda part: part[1].end):
            # What follows the last sentence is part of it.
            matches.setdefault(turn, match._replace(end=len(text)) if len(readings) == 1 else match)
        near = {name for reading in readings if cited and reading.covered for name in reading.near}
        claimed = cited or tuple(turn for turn, match in matches.items() if match.words is None)
        return self.trace_of(matches, _is_supported(readings), self._bears_out(cited, matches, near), claimed)

    def _read(self, text: str, found: Words, start: int, end: int, hints: frozenset[str]) -> Reading:
        for turn, words in self._unread:
            self._paraphrases.add(turn, words, self.session_of[turn.id])
        self._unread.clear()
        key = hash((text[found.starts[start] : found.ends[end - 1]], hints))
        if key not in self._readings:
            capitals = [text[first].isupper() for first in found.starts[start:end]]
            self._readings[key] = self._paraphrases.read(found.words[start:end], capitals, hints)
        return self._readings[key]

    def _bears_out(self, cited: Collection[str], covered: Collection[str], near: Collection[str] = ()) -> bool | None:
        return {*covered, *self.sessions_of(covered), *near}.issuperset(cited) if cited else None


def _single_turn(
    turns: Mapping[str, tuple[Turn, datetime | None]], session_of: Mapping[str, str], sources: tuple[str, ...]
) -> tuple[str | None, tuple[str, ...]]:
    """Where the sources name just one turn: that turn with its speaker, and its session."""
    if len(sources) != 1 or sources[0] not in turns:
        return None, ()
    return spoken(turns[sources[0]][0]), (session_of[sources[0]],)


def _preferring(hinted: Collection[str], turns: Sequence[str]) -> Sequence[str]:
    """Of several turns with the same words, those that the memory's sources name, if it names any."""
    return [turn for turn in turns if turn in hinted] or turns


def _unquoted_sentences(found: Words, quotes: Sequence[tuple[int, int, list[str]]]) -> Iterator[tuple[int, int]]:
    edges = [0, *(edge for start, end, _ in quotes for edge in (start, end)), len(found.words)]
    for first, last in zip(edges[::2], edges[1::2], strict=True):
        if not quotes or sum(map(str.isalpha, found.words[first:last])) >= _LABEL_WORDS:
            yield from sentences_in(found, first, last)


def _match(text: str, found: Words, start: int, end: int, terms: Collection[str]) -> Match:
    places = itertools.compress(range(start, end), map(terms.__contains__, terms_of(found.words[start:end])))
    words = " ".join(dict.fromkeys([text[found.starts[place] : found.ends[place]] for place in places]))
    return Match(found.starts[start], found.ends[end - 1], words)


def _is_supported(readings: Sequence[Reading]) -> bool:
    """A text without content claims nothing, and so counts as supported."""
    saying = [reading for reading in readings if reading.weight]
    if not saying:
        return True
    needed = _NARRATIVE_SUPPORT + (_SENTENCE_SUPPORT - _NARRATIVE_SUPPORT) / math.sqrt(len(saying))
    return math.fsum(reading.weight * (reading.support - needed) for reading in saying) >= 0
