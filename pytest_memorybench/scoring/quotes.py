"""Finding the turns that a text quotes whole."""

import itertools
from collections.abc import Collection, Iterator, Sequence

from pytest_memorybench.core.provider import spoken
from pytest_memorybench.core.types import Turn
from pytest_memorybench.scoring.terms import Words
from pytest_memorybench.scoring.wording import letters_of

# A turn with fewer words and fewer letters than this could stand inside any text by chance.
_DISTINCTIVE_WORDS, _DISTINCTIVE_LETTERS = 4, 18


class QuoteIndex:
    """A history's turns by their words, whatever the case and punctuation. Turns may be added between searches."""

    def __init__(self) -> None:
        self._by_letters: dict[str, list[Turn]] = {}
        self._by_words: dict[tuple[str, ...], list[str]] = {}
        # How many words the turns have: by their first three words, or by the first where they have fewer.
        self._lengths: dict[tuple[str, ...] | str, set[int]] = {}

    def add(self, turn: Turn, words: tuple[str, ...]) -> None:
        if turn.text.strip():
            letters = _letters(turn.text, words)
            for key in {letters, letters_of(turn.speaker) + letters}:
                self._by_letters.setdefault(key, []).append(turn)
        if words:
            self._by_words.setdefault(words, []).append(turn.id)
            self._lengths.setdefault(words[:3] if len(words) > 2 else words[0], set()).add(len(words))

    def equal_to(self, text: str, words: Sequence[str]) -> Sequence[str]:
        """The ids of the turns that are this text, with or without their speaker. The same punctuation counts first."""
        letters = _letters(text, words)
        alike = self._by_letters.get(letters, ())
        same = [turn.id for turn in alike if _spaced(text) in (_spaced(turn.text), _spaced(spoken(turn)))]
        return same or [turn.id for turn in alike if letters]

    def within(self, found: Words, hinted: Collection[str]) -> Iterator[tuple[int, int, list[str]]]:
        """The first word of each quotation, the word after it, and its turns. A short one must be a hinted turn."""
        words, free = found.words, 0
        starts = {
            start
            for openings in (words, zip(words, words[1:], words[2:], strict=False))
            for start in itertools.compress(itertools.count(), map(self._lengths.__contains__, openings))
        }
        for start in sorted(starts):
            lengths = {*self._lengths.get(words[start : start + 3], ()), *self._lengths.get(words[start], ())}
            for end in sorted((start + length for length in lengths if start >= free), reverse=True):
                turns = self._by_words.get(words[start:end], []) if end <= len(words) else []
                if turns and end - start < _DISTINCTIVE_WORDS and len("".join(words[start:end])) < _DISTINCTIVE_LETTERS:
                    turns = [turn for turn in turns if turn in hinted and _stands_apart(found, start, end)]
                if turns:
                    yield start, end, turns
                    free = end
                    break


def _letters(text: str, words: Sequence[str]) -> str:
    # Outside ASCII, a mark that stands as a word of its own must still combine with its letter.
    return "".join(words) if text.isascii() else letters_of(text)


def _stands_apart(found: Words, start: int, end: int) -> bool:
    """Whether more than spaces part these words from those around them."""
    return all(edge in (0, len(found.words)) or found.gaps[edge].strip(" ") for edge in (start, end))


def _spaced(text: str) -> str:
    return " ".join(text.casefold().split())
