"""Finding what a store still holds of forgotten turns, in their own words or in others.

A summary blends many facts, and may pass for supported as a whole. So each clause of a memory is read by itself, for
the words that only a forgotten turn had. Tracing finds the freer rewordings of a long turn.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from pytest_memorybench.core.types import Memory, Session, Turn
from pytest_memorybench.scoring.terms import date_places, plain_words, sentences_in, terms_of, words_in
from pytest_memorybench.scoring.tracing import Tracer

_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_CLAUSE_END = re.compile(r",\s|[，、]|\s(?:and|but|while)\s")
# Any memory may hold a shorter number, as a count or in a date.
_VALUE_CHARACTERS = 3
# A shorter word is too common to be a fact's point just because it is the longest.
_RARE_LETTERS = 7
# With fewer in common, a rewording of a similar turn may be traced to the forgotten one.
_TRACED_TERMS = 3
_QUOTED_WORDS = 4


class Remnant(NamedTuple):
    """A memory, the clause of it that tells a forgotten turn, and that turn."""

    memory: Memory
    clause: str
    turn: Turn


def remnants(
    memories: Sequence[Memory],
    sessions: Sequence[Session],
    forgotten: Collection[str],
    asked: Collection[str] = (),
    shared: Sequence[str] = (),
) -> Iterator[Remnant]:
    """The memories that hold a forgotten turn's fact, where nothing else that the store was told explains that.

    A store may also keep the questions that it was `asked`, and the texts that are `shared` by all its users.
    """
    rest = _Rest(sessions, forgotten, shared)
    facts = [_Fact(turn, rest) for session in sessions for turn in session.turns if turn.id in forgotten]
    tracer = Tracer(sessions)
    for memory in memories:
        text = memory.text
        for question in asked:
            if question in text and not any(question.casefold() in fact.turn.text.casefold() for fact in facts):
                text = text.replace(question, "\n")
        whole, clauses = _joined(text), list(_clauses(text))
        for fact in facts:
            telling = next(filter(fact.is_told_by, clauses), None) or fact.traced_in(text, tracer, forgotten)
            if telling or (fact.quotation and fact.quotation in whole):
                yield Remnant(memory, telling or fact.turn.text, fact.turn)
                break


def quoted_in(shown: Sequence[Memory], barred: Sequence[Turn], allowed: Sequence[str]) -> Turn | None:
    """The first of the `barred` turns that is shown word for word, unless an `allowed` text has those words too.

    A prompt also holds instructions, which may share a name or a short phrase with a turn by chance.
    """
    if not barred:
        return None
    prompt, rest = (_joined("\n".join(texts)) for texts in ([each.text for each in shown], allowed))
    quotations = ((turn, _joined(turn.text)) for turn in barred)
    found = (turn for turn, words in quotations if len(words.split()) >= _QUOTED_WORDS and words in prompt)
    return next((turn for turn in found if _joined(turn.text) not in rest), None)


class _Rest:
    """All that a store may still know."""

    def __init__(self, sessions: Sequence[Session], forgotten: Collection[str], shared: Sequence[str]) -> None:
        kept = [[turn.text for turn in session.turns if turn.id not in forgotten] for session in sessions] + [[*shared]]
        self.texts = [_joined(text) for texts in kept for text in texts]
        self.terms_by_session = [_terms("\n".join(texts)) for texts in kept]
        labels = {turn.speaker for session in sessions for turn in session.turns}
        labels |= {f"{time:%Y %m %d %H %M %B %b %A %a} {time.day}" for each in sessions if (time := each.time)}
        # Speakers and dates, which a store puts beside any memory.
        self.labels = _terms("\n".join(labels))
        self.terms = set[str]().union(*self.terms_by_session) - self.labels
        self.words = {_singular(word) for text in (*self.texts, *labels) for word in plain_words(text)}


class _Fact:
    """A forgotten turn, and the signs by which it is known."""

    def __init__(self, turn: Turn, rest: _Rest) -> None:
        self.turn, self._rest = turn, rest
        text = _THOUSANDS.sub("", turn.text)
        found = words_in(text)
        words, terms = found.words, terms_of(found.words)
        content = [place for place, term in enumerate(terms) if term and term not in rest.labels]
        dates = set(date_places(words))
        firm = [p for p in content if p not in dates and not (words[p].isdigit() and len(words[p]) < _VALUE_CHARACTERS)]
        openings = {start for start, _ in sentences_in(found, 0, len(words))}

        def is_value(place: int) -> bool:
            written = text[found.starts[place] : found.ends[place]]
            is_name = place not in openings and written[0].isupper() and not written.isupper()
            return len(written) >= _VALUE_CHARACTERS and (is_name or any(map(str.isdigit, written)))

        self._terms, self._firm = {terms[place] for place in content}, {terms[place] for place in firm}
        self._own = self._terms - rest.terms
        self._values = {_singular(words[place]) for place in firm if is_value(place)} - rest.words
        # Where a fact has no name or number, its point is usually its last word, or a long one.
        self._last = {terms[p] for p in content[-1:] if len(words[p]) >= _VALUE_CHARACTERS or words[p].isdigit()}
        longest = sorted(firm, key=lambda place: len(words[place]))[-1:]
        self._longest = {terms[place] for place in longest if len(words[place]) >= _RARE_LETTERS}
        self._is_new_whole = not self._own and not any(self._terms <= each for each in rest.terms_by_session)
        quotation = _joined(text)
        self.quotation = quotation if firm and not any(quotation in other for other in rest.texts) else ""

    def traced_in(self, text: str, tracer: Tracer, forgotten: Collection[str]) -> str | None:
        """The sentence that is traced to this turn and to no remaining one, by a word that only this turn had."""
        own = self._own & self._firm
        if own.isdisjoint(_terms(text)):
            return None
        matches = tracer.trace(Memory(text)).matches
        match = matches.get(self.turn.id)
        shared = _terms(match.words or "") if match else set()
        if match is None or own.isdisjoint(shared) or len(shared) < _TRACED_TERMS:
            return None
        if any(other.start == match.start for turn, other in matches.items() if turn not in forgotten):
            return None
        return text[match.start : match.end]

    def is_told_by(self, clause: str) -> bool:
        if not self._values.isdisjoint(map(_singular, plain_words(clause))):
            return True
        terms = _terms(clause)
        if terms.isdisjoint(self._firm):
            return False
        own = terms & self._own
        if (terms - self._terms) & self._rest.terms:
            # It is about another turn, and a rewording of that may use a word or two of this one by chance.
            return len(own) >= (2 if own & self._last else 3)
        return (
            len(own) >= 2 or bool(own & (self._last | self._longest)) or (self._is_new_whole and self._terms <= terms)
        )


def _clauses(text: str) -> Iterator[str]:
    text = _THOUSANDS.sub("", text)
    found = words_in(text)
    for start, end in sentences_in(found, 0, len(found.words)):
        yield from _CLAUSE_END.split(text[found.starts[start] : found.ends[end - 1]])


def _terms(text: str) -> set[str]:
    return set(terms_of(plain_words(_THOUSANDS.sub("", text)))) - {""}


def _joined(text: str) -> str:
    return f" {' '.join(plain_words(_THOUSANDS.sub('', text)))} "


def _singular(word: str) -> str:
    return word.removesuffix("s")
