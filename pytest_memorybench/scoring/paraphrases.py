"""Finding the turns that one sentence rewords, by the rare terms that they share with it.

The constants were chosen on LoCoMo's first three conversations. `benchmarks/tracing.py` measures them on the others.
"""

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from pytest_memorybench.core.types import Turn
from pytest_memorybench.scoring.terms import (
    NEGATIONS,
    has_negative_sense,
    is_glue,
    is_of_a_date,
    term_of,
    terms_of,
    words_in,
)

# A term weighs 1 if one passage holds it, and less the more do. A short history counts as this many passages longer.
_PRIOR_PASSAGES = 30
_UNSEEN_WEIGHT = 0.8
# A long turn is read in passages of at most this many terms, or it would share words with any sentence.
_PASSAGE_TERMS = 48
# Which passage is the likeliest: what multiplies the shared weight, and what adds to it.
_SAME_SPEAKER, _HINTED_SESSION, _HINTED_TURN = 1.5, 1.35, 1.15
_CONTEXT_SHARE, _PAIR_WEIGHT, _LENGTH_POWER = 0.5, 0.2, 0.1
# A turn that is this nearly as likely says the same, and is covered too.
_TIE = 0.85
# A sentence covers nothing with less support than this.
_LEAST_SUPPORT = 0.4
# It must share two terms of this weight with a turn, or else this share of the turn.
_LEAST_WEIGHT, _LEAST_SHARE = 0.9, 0.25
# To cover a further turn, it must hold this much more weight of it, and this share of its own.
_FURTHER_WEIGHT, _FURTHER_SHARE = 1.8, 0.3
_MOST_TURNS, _MOST_POSTINGS, _CLOSELY_READ = 3, 400, 8
_ROLES = ("user", "assistant")


class Reading(NamedTuple):
    """What one sentence says of the history."""

    # By the id of each turn that it covers: the terms that they share.
    covered: Mapping[str, frozenset[str]]
    # How much it says, and how far one place in the history bears that out, from 0 to 1.
    weight: float
    support: float
    # The ids of the turns and sessions that it could well come from.
    near: frozenset[str] = frozenset()


class _Passage(NamedTuple):
    """A turn, or a part of a long one."""

    turn: str
    session: str
    speaker: frozenset[str]
    terms: frozenset[str]
    # Terms that follow one another.
    pairs: frozenset[tuple[str, str]]
    # The terms that it has only right after a negation.
    denied: frozenset[str]
    # Whether its turn has any word of a negative sense.
    negated: bool


class _Claim(NamedTuple):
    """A sentence of a memory, as it is compared."""

    weights: dict[str, float]
    # The weight of its terms, without those of a date, which a system works out and the speaker did not say.
    total: float
    pairs: frozenset[tuple[str, str]]
    # The first speaker whom it names.
    subject: str | None
    # Its names and numbers, which rewording leaves as they are.
    exact: frozenset[str]
    # As in a passage.
    denied: frozenset[str]
    negated: bool
    # It has none of the small words that make a sentence, and so may be a list of keywords.
    bare: bool


class ParaphraseIndex:
    """A history's turns by their terms. Turns may be added between readings."""

    def __init__(self) -> None:
        self._passages: list[_Passage] = []
        self._holding: dict[str, list[int]] = {}
        self._places: dict[str, list[int]] = defaultdict(list)
        self._session_terms: dict[str, set[str]] = defaultdict(set)
        self._names: set[str] = set()
        self._words = self._glue = 0

    @property
    def _is_english(self) -> bool:
        return self._glue >= 0.25 * self._words

    def add(self, turn: Turn, session: str) -> None:
        words, name = words_in(turn.text).words, words_in(turn.speaker).words
        speaker = frozenset([*(term for _, term in terms_of(name)), *(word for word in name if word in _ROLES)])
        self._names |= speaker
        self._words, self._glue = self._words + len(words), self._glue + sum(map(is_glue, words))
        found = list(terms_of(words))
        negated = any(map(has_negative_sense, words))
        parts = -(-len(found) // _PASSAGE_TERMS)
        for part in (found[len(found) * n // parts : len(found) * (n + 1) // parts] for n in range(parts)):
            terms = [term for _, term in part]
            held, pairs = frozenset(terms), frozenset(itertools.pairwise(terms))
            for term in held:
                self._holding.setdefault(term, []).append(len(self._passages))
            for place in (turn.id, session):
                self._places[place].append(len(self._passages))
            self._session_terms[session] |= held
            self._passages.append(_Passage(turn.id, session, speaker, held, pairs, _denied(words, part), negated))

    def read(self, words: Sequence[str], capitals: Collection[int], hints: Collection[str]) -> Reading:
        """`capitals` are the positions of capitalised words. `hints` are ids: they only choose among like turns."""
        claim = self._claim(words, capitals)
        left = claim.weights
        ranked = self._ranked(claim, left, hints)
        if not ranked:
            return Reading({}, claim.total, 0.0)
        best = self._passages[ranked[0][1]]
        if _contradicts(claim, best):
            return Reading({}, claim.total, 0.0)
        near = frozenset(name for score, n in ranked if 2 * score >= ranked[0][0] for name in self._passages[n][:2])
        rivals, sources = [number for _, number in ranked[:4]], [ranked[0][1]]
        covered = self._covered(claim, left, ranked)
        # One sentence may join what several turns said.
        while len(sources) < _MOST_TURNS and not claim.bare:
            left = {term: weight for term, weight in left.items() if term not in self._passages[sources[-1]].terms}
            least = max(_FURTHER_WEIGHT, _FURTHER_SHARE * claim.total)
            if sum(left.values()) < least or not (ranked := self._ranked(claim, left, hints)):
                break
            if _sum(left, self._passages[ranked[0][1]].terms & left.keys()) < least:
                break
            sources.append(ranked[0][1])
            covered |= self._covered(claim, left, ranked)
        support = max(self._support(claim, numbers) for numbers in (sources, *([number] for number in rivals)))
        # A list of keywords covers a turn only if it is a list of that turn's alone.
        is_said = _sum(left, best.terms & left.keys()) >= 0.8 * claim.total if claim.bare else support >= _LEAST_SUPPORT
        return Reading(covered if is_said else {}, claim.total, support, near)

    def _claim(self, words: Sequence[str], capitals: Collection[int]) -> _Claim:
        found = list(terms_of(words))
        order = [term for _, term in found if term not in self._names]
        weights = {term: self._weight(term) for term in order}
        dates = {term for place, term in found if is_of_a_date(words, place)}
        named = (term_of(word) or word for word in words)
        subject = next((name for name in named if name in self._names), None)
        english = self._is_english
        exact = {term for place, term in found if term.isdigit() or (english and place and place in capitals)}
        glue = sum(map(is_glue, words)) if english else sum(len(word) < 4 for word in words)
        return _Claim(
            weights,
            _sum(weights, weights.keys() - dates),
            frozenset(itertools.pairwise(order)),
            subject,
            frozenset(exact & weights.keys() - dates),
            _denied(words, found),
            any(map(has_negative_sense, words)),
            bare=glue < 0.1 * len(words) and len(order) >= (4 if english and not subject else 10),
        )

    def _weight(self, term: str) -> float:
        if holding := self._holding.get(term):
            weight = 1 - math.log(len(holding)) / math.log(len(self._passages) + _PRIOR_PASSAGES)
        else:
            # Outside English, no list removes the pronouns and helping verbs that a rewording brings in.
            weight = _UNSEEN_WEIGHT if self._is_english else _UNSEEN_WEIGHT / 2
        return weight * (0.6 if len(term) < 3 and term.isalpha() else 1)

    def _ranked(self, claim: _Claim, weights: Mapping[str, float], hints: Collection[str]) -> list[tuple[float, int]]:
        """The likeliest passages, best first, each with its score."""

        def bonus(number: int) -> float:
            passage = self._passages[number]
            factor = _SAME_SPEAKER if claim.subject in passage.speaker else 1
            if passage.session in hints:
                factor *= _HINTED_SESSION * (_HINTED_TURN if passage.turn in hints else 1)
            return factor

        sums, ranked = self._shared_weights(weights, hints), []
        for number in heapq.nlargest(_CLOSELY_READ, sums, key=lambda n: (round(sums[n] * bonus(n), 9), -n)):
            passage = self._passages[number]
            score = _sum(weights, passage.terms & weights.keys()) + _PAIR_WEIGHT * len(claim.pairs & passage.pairs)
            score += _CONTEXT_SHARE * _sum(weights, self._beside(number, weights) - passage.terms)
            ranked.append((score * bonus(number) / len(passage.terms) ** _LENGTH_POWER, number))
        return sorted(ranked, key=lambda entry: (-entry[0], entry[1]))

    def _shared_weights(self, weights: Mapping[str, float], hints: Collection[str]) -> dict[int, float]:
        """By passage. Common terms bring in no passage of their own, so the cost does not grow with the history."""
        sums: dict[int, float] = defaultdict(float)
        room = _MOST_POSTINGS
        for term in sorted(weights.keys() & self._holding.keys(), key=lambda term: (-weights[term], term)):
            holding, weight = self._holding[term], weights[term]
            room -= len(holding)
            if room < 0:
                hinted = [number for name in hints for number in self._places.get(name, ())][:_MOST_POSTINGS]
                looked_at = {*(sums or holding[-_MOST_POSTINGS:]), *hinted}
                holding = [number for number in looked_at if term in self._passages[number].terms]
            for number in holding:
                sums[number] += weight
        return sums

    def _beside(self, number: int, weights: Mapping[str, float]) -> set[str]:
        """Those of the terms that the passages just before and after this one hold, in its session."""
        session = self._passages[number].session
        found: set[str] = set()
        for other in self._passages[max(0, number - 1) : number + 2]:
            if other.session == session:
                found |= other.terms & weights.keys()
        return found

    def _covered(
        self, claim: _Claim, weights: Mapping[str, float], ranked: Sequence[tuple[float, int]]
    ) -> dict[str, frozenset[str]]:
        """Those of the leading turns of which the sentence holds enough."""
        covered = {}
        for passage in (self._passages[number] for score, number in ranked[:3] if score >= _TIE * ranked[0][0]):
            shared = passage.terms.intersection(weights)
            weight = _sum(weights, shared)
            is_phrase = not claim.bare or 3 * len(claim.pairs & passage.pairs) >= len(claim.pairs)
            share = _LEAST_SHARE if is_phrase else 0.6
            if (is_phrase and len(shared) > 1 and weight >= _LEAST_WEIGHT) or (
                weight >= share * math.fsum(map(self._weight, passage.terms - self._names))
            ):
                covered[passage.turn] = shared
        return covered

    def _support(self, claim: _Claim, numbers: Sequence[int]) -> float:
        """How far these passages bear the claim out: their own terms count most, and the rest of a session least."""
        weights, passages = claim.weights, [self._passages[number] for number in numbers]
        own = {term for passage in passages for term in passage.terms & weights.keys()}
        if len(own) == len(weights) and len(numbers) == 1:
            return 1.0
        beside = {term for number in numbers for term in self._beside(number, weights)} | own
        known = weights.keys() & self._session_terms[passages[0].session] | beside
        pairs = sum(len(claim.pairs & passage.pairs) for passage in passages)
        held = _sum(weights, own) + 0.8 * _sum(weights, beside - own) + 0.25 * (_sum(weights, known - beside) + pairs)
        speaker = 0.07 if claim.subject is None else 0.1 * (claim.subject in passages[0].speaker)
        return max(0.0, min(1.0, held / (claim.total + 0.5) + speaker - 0.14 * bool(claim.exact - known)))


def _contradicts(claim: _Claim, passage: _Passage) -> bool:
    """Whether one of them denies a term that the other has without any negation."""
    if claim.negated:
        return not passage.negated and not claim.denied.isdisjoint(passage.terms)
    return not passage.denied.isdisjoint(claim.weights)


def _denied(words: Sequence[str], found: Sequence[tuple[int, str]]) -> frozenset[str]:
    """Those of the terms that stand only right after a negation."""
    if NEGATIONS.isdisjoint(words):
        return frozenset()
    affirmed = {term for place, term in found if not _is_denied(words, place)}
    return frozenset(term for _, term in found) - affirmed


def _is_denied(words: Sequence[str], place: int) -> bool:
    """Whether this is the first term after a negation."""
    for word in reversed(words[max(0, place - 3) : place]):
        if word in NEGATIONS or term_of(word):
            return word in NEGATIONS
    return False


def _sum(weights: Mapping[str, float], terms: Iterable[str]) -> float:
    # Exact, so that the order of a set cannot change a score.
    return math.fsum(map(weights.__getitem__, terms))
