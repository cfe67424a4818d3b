"""A search's results as a row stores them: what each covers, and what its text holds."""

import functools
import itertools
import math
import re
import unicodedata
from collections.abc import Collection, Sequence
from datetime import datetime

import msgspec

from pytest_memorybench.core.provider import spoken
from pytest_memorybench.core.question import Question
from pytest_memorybench.core.types import Memory
from pytest_memorybench.scoring.terms import glue_in, plain_words
from pytest_memorybench.scoring.tracing import Match, Place, Tracer

# Chinese and Japanese are written without spaces, so each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
# The same for plain ASCII, several times faster: it lowers letters, and makes spaces of all else but digits.
_ASCII_WORDS = bytes(ord(c.lower() if c.isascii() and c.isalnum() else " ") for c in map(chr, range(256)))


class Hit(msgspec.Struct, omit_defaults=True, gc=False):
    """One returned memory, and what it covers."""

    text: str
    # The turns that its text says. In a run of scorer 1: the turns or sessions that it named, or else quoted.
    sources: tuple[str, ...] = ()
    time: datetime | None = None
    sessions: tuple[str, ...] = ()
    # The question's evidence turns that it covers, and whether it covers a stale one.
    evidence: tuple[str, ...] = ()
    stale: bool = False
    # For each of `evidence`, how many characters of the text it takes to say it. Empty where that is all of them.
    ends: tuple[int, ...] = ()
    # By each turn that it rewords: the words of its own by which it was matched.
    words: dict[str, str] | None = None
    # The turns and sessions that the provider named, or else those that it quotes, where they are not `sources`.
    cited: tuple[str, ...] | None = None
    # Whether its text bears out what the provider named; None if that was nothing.
    sources_right: bool | None = True
    # Nothing that has been said so far supports it.
    unsupported: bool = False

    @property
    def claimed(self) -> tuple[str, ...]:
        return self.sources if self.cited is None else self.cited


class EvidenceTurn(msgspec.Struct, gc=False):
    id: str
    # As `Speaker: text`.
    text: str
    time: datetime | None = None
    # For the patterns in what a run lost. The first release's rows have neither.
    role: str | None = None
    place: Place | None = None


def evidence_turns(question: Question, tracer: Tracer) -> list[EvidenceTurn]:
    return [as_evidence(turn, tracer) for turn in question.evidence]


def as_evidence(turn_id: str, tracer: Tracer) -> EvidenceTurn:
    turn, moment = tracer.turns[turn_id]
    return EvidenceTurn(turn_id, spoken(turn), moment, turn.role, tracer.place_of(turn_id))


def evidence_sessions(question: Question, tracer: Tracer) -> tuple[str, ...]:
    return question.evidence_sessions or tracer.sessions_of(question.evidence)


def locate(question: Question, memory: Memory, tracer: Tracer) -> Hit:
    """Trace a memory, and say which of the question's evidence it covers."""
    trace, text = tracer.trace(memory), memory.text
    asked_for = trace.matches.keys() & (question.evidence + question.stale_evidence)
    if asked_for and (echoed := {turn for turn in asked_for if _only_echoes(question.text, text, trace.matches[turn])}):
        kept = {turn: match for turn, match in trace.matches.items() if turn not in echoed}
        trace = tracer.trace_of(kept, trace.supported, trace.sources_right, trace.claimed)
    hit = Hit(text, trace.turns, memory.time, trace.sessions, (), False, (), trace.words)
    hit.sources_right, hit.unsupported = trace.sources_right, not trace.supported
    if trace.claimed != trace.turns:
        hit.cited = trace.claimed
    if asked_for:
        hit.evidence, hit.stale = _marked(question, trace.matches)
        ends = tuple(trace.matches[turn].end for turn in hit.evidence)
        hit.ends = ends if any(end < len(text) for end in ends) else ()
    return hit


def covering(question: Question, sources: tuple[str, ...], tracer: Tracer) -> Hit:
    """A hit, without a text, that covers these turns or sessions."""
    return Hit("", sources, None, tracer.sessions_of(sources), *_marked(question, tracer.expand(sources)))


def _marked(question: Question, turns: Collection[str]) -> tuple[tuple[str, ...], bool]:
    """The question's evidence among these turns, and whether one of them is stale."""
    evidence = tuple(turn for turn in question.evidence if turn in turns)
    return evidence, any(turn in turns for turn in question.stale_evidence)


def _only_echoes(question: str, text: str, match: Match) -> bool:
    """Whether a sentence was matched only by the question's own words, and is that question or a list of them."""
    if match.words is None:
        return False
    asked = plain_words(question)
    if not set(plain_words(match.words)) <= set(asked):
        return False
    said, rest = plain_words(text[match.start : match.end]), iter(asked)
    is_list = glue_in(asked) > 0 and len(said) > 3 and not glue_in(said) and set(said) <= set(asked)
    return is_list or " ".join(asked) in " ".join(said) or all(word in rest for word in said)


def holds(hit: Hit, phrase: str) -> bool:
    """Whether the text has the phrase's words in a row, whatever their case, punctuation and Unicode form."""
    words = _spaced_words(phrase)
    return bool(words.strip()) and words in _spaced_words(hit.text)


def content_rank(answer: str, hits: Sequence[Hit]) -> float | None:
    """How many leading hits it takes to hold the answer: infinity if all fail, None if the answer has no word."""
    whole = _spaced_words(answer)
    if not whole.strip():
        return None
    missing = [f" {word} " for word in set(whole.split()) if len(word) > 3]
    may_miss = len(missing) / 2 if missing else -1
    for rank, hit in enumerate(hits, 1):
        text = _spaced_words(hit.text)
        missing = list(itertools.filterfalse(text.__contains__, missing))
        if whole in text or len(missing) <= may_miss:
            return rank
    return math.inf


def _spaced_words(text: str) -> str:
    """Lower-case words with a space on both sides, so that `in` matches whole words only."""
    return _split_short(text) if len(text) < 2000 else _split_long(text)


def _split(text: str) -> str:
    if text.isascii():
        return f" {b' '.join(text.encode().translate(_ASCII_WORDS).split()).decode()} "
    return f" {' '.join(_WORD.findall(_in_one_form(text).casefold()))} "


def _in_one_form(text: str) -> str:
    """With accents composed, and full-width letters and ligatures made plain. A sign such as ™ never joins a word."""
    if unicodedata.is_normalized("NFKC", text):
        return text
    return _WORD.sub(lambda word: unicodedata.normalize("NFKC", word[0]), unicodedata.normalize("NFC", text))


def has_other_forms(text: str) -> bool:
    """Whether one of its words is in a Unicode form that scorer 1 took for another word."""
    return not text.isascii() and _in_one_form(text) != text


# The same memories come back for question after question. Two caches bound the memory that this takes.
_split_short = functools.lru_cache(maxsize=2048)(_split)
_split_long = functools.lru_cache(maxsize=64)(_split)
