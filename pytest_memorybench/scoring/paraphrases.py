"""Finding the turns that one sentence rewords, by the rare terms that they share with it.

The constants were chosen on LoCoMo's first three conversations. `benchmarks/tracing.py` measures them on the others.
"""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from pytest_memorybench.core.types import Turn
from pytest_memorybench.scoring.terms import NEGATIONS, date_places, glue_in, has_negative_sense, plain_words, terms_of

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
# A passage is not read closely if it shares less than this part of the weight that the leading one does.
_RIVAL_SHARE = 0.5
_ROLES = frozenset(["user", "assistant"])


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
    # The further terms of the passages just before and after it, in its session.
    beside: set[str]


class _Claim(NamedTuple):
    """A sentence of a memory, as it is compared."""

    terms: frozenset[str]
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
        self._holding: dict[str, list[int]] = defaultdict(list)
        self._places: dict[str, set[int]] = defaultdict(set)
        self._session_terms: dict[str, set[str]] = defaultdict(set)
        # By each term of a speaker's name: their passages.
        self._said_by: dict[str, set[int]] = {}
        self._weights: dict[str, float] = {}
        self._words = self._glue = 0

    @property
    def _is_english(self) -> bool:
        return self._glue >= 0.25 * self._words

    def add(self, turn: Turn, words: Sequence[str], session: str) -> None:
        speaker, terms = _name_terms(turn.speaker), terms_of(words)
        said_by = [self._said_by.setdefault(name, set()) for name in speaker]
        self._words, self._glue = self._words + len(words), self._glue + glue_in(words)
        self._weights.clear()
        places = list(itertools.compress(itertools.count(), terms))
        negated = any(map(has_negative_sense, words))
        parts = -(-len(places) // _PASSAGE_TERMS)
        for part in [places[len(places) * n // parts : len(places) * (n + 1) // parts] for n in range(parts)]:
            number, order = len(self._passages), list(map(terms.__getitem__, part))
            held, pairs, beside = frozenset(order), frozenset(itertools.pairwise(order)), set[str]()
            for term in held:
                self._holding[term].append(number)
            for numbers in (self._places[turn.id], self._places[session], *said_by):
                numbers.add(number)
            if number and (before := self._passages[-1]).session == session:
                before.beside.update(held - before.terms)
                beside |= before.terms - held
            self._session_terms[session] |= held
            denied = _denied(words, terms, part)
            self._passages.append(_Passage(turn.id, session, speaker, held, pairs, denied, negated, beside))

    def read(self, words: Sequence[str], capitals: Sequence[bool], hints: Collection[str]) -> Reading:
        """`capitals` says which words are capitalised. `hints` are ids: they only choose among like turns."""
        claim = self._claim(words, capitals)
        if not claim.terms:
            return Reading({}, 0.0, 0.0)
        left = claim.terms
        ranked = self._ranked(claim, left, hints)
        if not ranked:
            return Reading({}, claim.total, 0.0)
        best = self._passages[ranked[0][1]]
        if _contradicts(claim, best):
            return Reading({}, claim.total, 0.0)
        rivals = [self._passages[number] for score, number in ranked if 2 * score >= ranked[0][0]]
        near = frozenset([name for passage in rivals for name in passage[:2]] if hints else ())
        rivals, sources = [self._passages[number] for _, number in ranked[:4]], [best]
        covered = self._covered(claim, left, ranked)
        # One sentence may join what several turns said.
        least = max(_FURTHER_WEIGHT, _FURTHER_SHARE * claim.total)
        while len(sources) < _MOST_TURNS and not claim.bare:
            left -= sources[-1].terms
            if self._sum(left) < least or not (ranked := self._ranked(claim, left, hints)):
                break
            if self._sum(left & self._passages[ranked[0][1]].terms) < least:
                break
            sources.append(self._passages[ranked[0][1]])
            covered |= self._covered(claim, left, ranked)
        support = self._support(claim, sources)
        if support < 1:
            support = max([support, *(self._support(claim, [rival]) for rival in rivals if [rival] != sources)])
        # A list of keywords covers a turn only if it is a list of that turn's alone.
        is_said = self._sum(left & best.terms) >= 0.8 * claim.total if claim.bare else support >= _LEAST_SUPPORT
        return Reading(covered if is_said else {}, claim.total, support, near)

    def _claim(self, words: Sequence[str], capitals: Sequence[bool]) -> _Claim:
        terms, names, english = terms_of(words), self._said_by, self._is_english
        order = [term for term in terms if term and term not in names]
        held = frozenset(order)
        self._weigh(held)
        undated = held.difference(map(terms.__getitem__, date_places(words)))
        named = terms if _ROLES.isdisjoint(words) else [term or word for term, word in zip(terms, words, strict=True)]
        subject = next(filter(names.__contains__, named), None)
        capitalised = itertools.compress(terms[1:], capitals[1:]) if english else ()
        glue = glue_in(words) if english else sum(len(word) < 4 for word in words)
        return _Claim(
            held,
            self._sum(undated),
            frozenset(itertools.pairwise(order)),
            subject,
            undated.intersection([*capitalised, *filter(str.isdigit, order)]),
            _denied(words, terms, range(len(words))),
            any(map(has_negative_sense, words)),
            glue < 0.1 * len(words) and len(order) >= (4 if english and not subject else 10),
        )

    def _weigh(self, terms: frozenset[str]) -> None:
        """Work out those of their weights that are not known since the last turn was added."""
        for term in terms.difference(self._weights):
            if holding := self._holding.get(term):
                weight = 1 - math.log(len(holding)) / math.log(len(self._passages) + _PRIOR_PASSAGES)
            else:
                # Outside English, no list removes the pronouns and helping verbs that a rewording brings in.
                weight = _UNSEEN_WEIGHT if self._is_english else _UNSEEN_WEIGHT / 2
            self._weights[term] = weight * (0.6 if len(term) < 3 and term.isalpha() else 1)

    def _sum(self, terms: Iterable[str]) -> float:
        # Exact, so that the order of a set cannot change a score.
        return math.fsum(map(self._weights.__getitem__, terms))

    def _ranked(self, claim: _Claim, terms: frozenset[str], hints: Collection[str]) -> list[tuple[float, int]]:
        """The likeliest passages, best first, each with its score."""
        hinted = set[int]().union(*filter(None, map(self._places.get, hints)))
        by_subject = self._said_by.get(claim.subject or "", set())
        sums = self._holding_all(terms, (by_subject, hinted)) or self._shared_weights(terms, hinted)
        leading, rough = list(sums), []
        if len(sums) > _CLOSELY_READ:
            order = sorted(sums, key=sums.__getitem__, reverse=True)
            # Only a passage that leads among those with the same bonus can lead overall.
            leading = order[:_CLOSELY_READ]
            for favoured in filter(None, (by_subject, hinted)):
                leading += itertools.islice(filter(favoured.__contains__, order), _CLOSELY_READ)
        for number in set(leading):
            bonus = _SAME_SPEAKER if number in by_subject else 1
            if number in hinted:
                bonus *= _HINTED_SESSION * (_HINTED_TURN if self._passages[number].turn in hints else 1)
            rough.append((-sums[number] * bonus, number, bonus))
        rough.sort()
        ranked = []
        for weight, number, bonus in rough[:_CLOSELY_READ]:
            if weight > _RIVAL_SHARE * rough[0][0]:
                break
            passage = self._passages[number]
            score = sums[number] + _PAIR_WEIGHT * len(claim.pairs & passage.pairs)
            score += _CONTEXT_SHARE * self._sum(terms & passage.beside)
            ranked.append((-score * bonus / len(passage.terms) ** _LENGTH_POWER, number))
        return [(-score, number) for score, number in sorted(ranked)]

    def _holding_all(self, terms: frozenset[str], favoured: Iterable[set[int]]) -> dict[int, float]:
        """The favoured passages that hold every term, with that weight. Where there is one, no other is a rival."""
        numbers = min(map(self._holding.get, terms, itertools.repeat(())), key=len, default=())
        if not numbers or len(numbers) > _MOST_POSTINGS:
            return {}
        for among in filter(None, favoured):
            numbers = list(filter(among.__contains__, numbers))
        return dict.fromkeys([number for number in numbers if terms <= self._passages[number].terms], self._sum(terms))

    def _shared_weights(self, terms: frozenset[str], hinted: Collection[int]) -> dict[int, float]:
        """By passage. Common terms bring in no passage of their own, so the cost does not grow with the history."""
        sums: dict[int, float] = {}
        room, known = _MOST_POSTINGS, sums.get
        for term in sorted(sorted(filter(self._holding.__contains__, terms)), key=self._weights.__getitem__)[::-1]:
            holding, weight = self._holding[term], self._weights[term]
            room -= len(holding)
            if room < 0:
                looked_at = {*(sums or holding[-_MOST_POSTINGS:]), *itertools.islice(hinted, _MOST_POSTINGS)}
                holding = [number for number in looked_at if term in self._passages[number].terms]
            for number in holding:
                sums[number] = known(number, 0.0) + weight
        return sums

    def _covered(
        self, claim: _Claim, terms: frozenset[str], ranked: Sequence[tuple[float, int]]
    ) -> dict[str, frozenset[str]]:
        """Those of the leading turns of which the sentence holds enough."""
        covered = {}
        for passage in [self._passages[number] for score, number in ranked[:3] if score >= _TIE * ranked[0][0]]:
            shared = terms & passage.terms
            weight = self._sum(shared)
            is_phrase = not claim.bare or 3 * len(claim.pairs & passage.pairs) >= len(claim.pairs)
            if not (is_phrase and len(shared) > 1 and weight >= _LEAST_WEIGHT):
                self._weigh(passage.terms)
                if weight < (_LEAST_SHARE if is_phrase else 0.6) * self._sum(passage.terms.difference(self._said_by)):
                    continue
            covered[passage.turn] = shared
        return covered

    def _support(self, claim: _Claim, passages: Sequence[_Passage]) -> float:
        """How far these passages bear the claim out: their own terms count most, and the rest of a session least."""
        own, beside, pairs = frozenset[str](), frozenset[str](), 0
        for passage in passages:
            own |= claim.terms & passage.terms
            beside |= claim.terms & passage.beside
            pairs += len(claim.pairs & passage.pairs)
        if own == claim.terms and len(passages) == 1:
            return 1.0
        elsewhere = (claim.terms & self._session_terms[passages[0].session]) - own - beside
        held = self._sum(own) + 0.8 * self._sum(beside - own) + 0.25 * (self._sum(elsewhere) + pairs)
        speaker = 0.07 if claim.subject is None else 0.1 * (claim.subject in passages[0].speaker)
        is_changed = bool(claim.exact - own - beside - elsewhere)
        return max(0.0, min(1.0, held / (claim.total + 0.5) + speaker - 0.14 * is_changed))


@functools.lru_cache(maxsize=256)
def _name_terms(speaker: str) -> frozenset[str]:
    name = plain_words(speaker)
    return frozenset(filter(None, terms_of(name))) | _ROLES.intersection(name)


def _contradicts(claim: _Claim, passage: _Passage) -> bool:
    """Whether one of them denies a term that the other has without any negation."""
    if claim.negated:
        return not passage.negated and not claim.denied.isdisjoint(passage.terms)
    return not passage.denied.isdisjoint(claim.terms)


def _denied(words: Sequence[str], terms: Sequence[str], places: Sequence[int]) -> frozenset[str]:
    """Those of the terms at these places that stand only as the first term after a negation."""
    if NEGATIONS.isdisjoint(words):
        return frozenset()
    after = {
        next(filter(terms.__getitem__, range(place + 1, min(place + 4, len(words)))), None)
        for place in itertools.compress(itertools.count(), map(NEGATIONS.__contains__, words))
    }
    affirmed = {terms[place] for place in places if place not in after}
    return frozenset(filter(None, map(terms.__getitem__, places))) - affirmed
