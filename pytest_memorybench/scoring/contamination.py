"""Finding results that hold a distinctive passage of another history, and of no part of their own.

Runs of words are matched by their hashes, for a batch of results at a time, so memory stays bounded. Each match is
then read as text, and must pass `_OwnHistory.lacks`.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytest_memorybench.core.provider import spoken
from pytest_memorybench.core.question import History
from pytest_memorybench.core.types import Turn
from pytest_memorybench.scoring.wording import key_words, sentences_of, words_of
from pytest_memorybench.support.scripts import has_unspaced

# A passage is a whole sentence of the first length or more, or a part of one of the second, in words.
_SENTENCE, _PART = 5, 12
# How many of its key words must be missing from the most similar turn of the result's own history.
_NEW_WORDS = 4
_RUN = 8
# Follows every text, so that two which end in the same short sentence share a run.
_ENDING = [""] * (_RUN - _SENTENCE)
_BATCH_CHARS = 8_000_000
_MOST_FILTER_BITS = 24
_MOST_LEAKS = 3

_Hashes = NDArray[np.int64]


class Returned(NamedTuple):
    history: str
    question: str
    text: str


class Leak(NamedTuple):
    history: str
    question: str
    other_history: str
    other_turn: str


class _Sentence(NamedTuple):
    """What a result holds of one sentence of a turn."""

    words: tuple[str, ...]
    # Its names and numbers, and its speaker where the result names that too.
    particulars: frozenset[str]


_Passage = tuple[_Sentence, ...]


def find_leaks(
    results: Iterable[Returned], load: Callable[[str], History], others: Sequence[str], shared: Sequence[str] = ()
) -> list[Leak]:
    """Up to three, each in a history of its own. `results` come a history at a time; `others` are searched for them.

    The `shared` texts count as a part of every history.
    """
    leaks: dict[str, Leak] = {}
    for batch in _batches(results, load):
        found: dict[str, dict[_Passage, Leak]] = defaultdict(dict)
        for other in others:
            for result, turn in batch.matches(load(other)):
                if passage := tuple(_shared(turn, result.text)):
                    found[result.history].setdefault(passage, Leak(result.history, result.question, other, turn.id))
        for history, passages in found.items():
            own = _OwnHistory([*_texts(load(history)), *(line for text in shared for line in text.splitlines())])
            if leak := next((leak for passage, leak in passages.items() if own.lacks(passage)), None):
                leaks.setdefault(history, leak)
            if len(leaks) == _MOST_LEAKS:
                return list(leaks.values())
    return list(leaks.values())


class _Batch:
    """Results, by the runs of words that their own histories lack."""

    def __init__(self, results: Sequence[Returned], hashes: _Hashes, owners: _Hashes) -> None:
        order = np.argsort(hashes, kind="stable")
        self._results, self._hashes, self._owners = results, hashes[order], owners[order]
        # By a hash's leading bits, whether any result has it. It is large enough to stay mostly empty.
        self._shift = 64 - min((8 * len(hashes) + 8).bit_length(), _MOST_FILTER_BITS)
        self._filter = np.zeros(1 << (64 - self._shift), dtype=np.bool_)
        self._filter[hashes >> self._shift] = True

    def matches(self, history: History) -> Iterator[tuple[Returned, Turn]]:
        turns = _turns(history)
        hashes, places = _runs([spoken(turn) for turn in turns])
        likely = self._filter[hashes >> self._shift]
        hashes, places = hashes[likely], places[likely]
        starts, ends = np.searchsorted(self._hashes, hashes), np.searchsorted(self._hashes, hashes, "right")
        spans = np.column_stack((places, starts, ends))[starts < ends].tolist()
        pairs = {(place, owner) for place, start, end in spans for owner in self._owners[start:end].tolist()}
        return ((self._results[owner], turns[place]) for place, owner in sorted(pairs))


def _batches(results: Iterable[Returned], load: Callable[[str], History]) -> Iterator[_Batch]:
    held: list[Returned] = []
    parts: list[tuple[_Hashes, _Hashes]] = []
    size = 0
    for history, group in itertools.groupby(results, lambda result: result.history):
        own = np.sort(_runs(_texts(load(history)))[0])
        for chunk in _chunks(group):
            hashes, places = _runs([result.text for result in chunk])
            foreign = np.searchsorted(own, hashes) == np.searchsorted(own, hashes, "right")
            kept, owners = np.unique(places[foreign], return_inverse=True)
            parts.append((hashes[foreign], owners + len(held)))
            held += [chunk[place] for place in kept]
            size += sum(len(chunk[place].text) for place in kept)
            if size > _BATCH_CHARS:
                yield _Batch(held, *map(np.concatenate, zip(*parts, strict=True)))
                held, parts, size = [], [], 0
    if held:
        yield _Batch(held, *map(np.concatenate, zip(*parts, strict=True)))


def _chunks(results: Iterable[Returned]) -> Iterator[list[Returned]]:
    """The results with distinct texts, a fraction of a batch at a time."""
    seen: set[int] = set()
    chunk: list[Returned] = []
    size = 0
    for result in results:
        if hash(result.text) not in seen:
            seen.add(hash(result.text))
            chunk.append(result)
            size += len(result.text)
        if size > _BATCH_CHARS // 32:
            yield chunk
            chunk, size = [], 0
    yield chunk


def _runs(texts: Sequence[str]) -> tuple[_Hashes, _Hashes]:
    """The hash of every run of words, and the position of the text that it is in."""
    hashed = [np.fromiter(map(hash, words_of(text) + _ENDING), np.int64) for text in texts]
    words = np.concatenate([np.zeros(0, np.int64), *hashed])
    places = np.repeat(np.arange(len(texts)), [len(each) for each in hashed])
    count = max(len(words) - _RUN + 1, 0)
    hashes = np.zeros(count, np.int64)
    for offset in range(_RUN):
        hashes = hashes * 1_000_003 + words[offset : offset + count]
    within = places[:count] == places[_RUN - 1 :]
    return hashes[within], places[:count][within]


def _shared(turn: Turn, text: str) -> Iterator[_Sentence]:
    """The sentences of this turn that the text holds. Short ones count only if it holds the whole turn."""
    held = _joined(words_of(text))
    whole = _joined(words_of(turn.text)) in held
    speaker = words_of(turn.speaker) if _joined(words_of(turn.speaker)) in held else []
    for sentence in sentences_of(turn.text):
        words = words_of(sentence)
        if _length(words) < _SENTENCE and not whole:
            continue
        length = min(len(words), 2 * _PART if has_unspaced(sentence) else _PART)
        starts = (at for at in range(len(words) - length + 1) if _joined(words[at : at + length]) in held)
        if (start := next(starts, None)) is not None:
            while start + length < len(words) and _joined(words[start : start + length + 1]) in held:
                length += 1
            passage = words[start : start + length]
            particulars = _names_and_numbers(sentence).intersection(passage)
            yield _Sentence(tuple(passage), frozenset([*particulars, *speaker]))


def _names_and_numbers(sentence: str) -> set[str]:
    """A capital says nothing at the start, after a colon or a bracket, or in a heading that is full of them."""
    inner = re.findall(r"(?<=[\w,] )[^\W\d]{3,}", sentence)
    names = [word for word in inner if word[0].isupper()]
    if 2 * len(names) > len(inner):
        names = []
    return set(words_of(" ".join([*names, *re.findall(r"\w*\d{3}\w*", sentence)])))


class _OwnHistory:
    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = texts
        words = [word for text in self._texts for word in words_of(text)]
        self._letters = "".join(words)
        self._vocabulary = {*words, "user", "assistant"}
        self._key_words: list[set[str]] = []

    def lacks(self, passage: _Passage) -> bool:
        """Whether the passage is neither in this history nor a likely rewording of one of its turns."""
        foreign = [sentence for sentence in passage if "".join(sentence.words) not in self._letters]
        words = [word for sentence in foreign for word in sentence.words]
        if _length(words) < _SENTENCE:
            return False
        if any(sentence.particulars - self._vocabulary for sentence in foreign):
            return True
        if _length(words) < _PART and self._vocabulary.issuperset(words):
            return False
        self._key_words = self._key_words or [key_words(text) for text in self._texts]
        wanted = key_words(" ".join(words))
        return all(len(wanted - known) >= _NEW_WORDS for known in self._key_words)


def _turns(history: History) -> list[Turn]:
    return [turn for session in history.sessions for turn in session.turns]


def _texts(history: History) -> list[str]:
    """All that a provider may have been told, its questions included."""
    return [*map(spoken, _turns(history)), *(question.text for question in history.questions)]


def _length(words: Sequence[str]) -> float:
    """In Chinese and Japanese each character is listed as a word, though most words take two."""
    return len(words) - sum(map(has_unspaced, words)) / 2


def _joined(words: Sequence[str]) -> str:
    return f" {' '.join(words)} "
