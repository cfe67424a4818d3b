"""Finding the turns that a text quotes whole."""

from collections.abc import Collection, Iterator, Sequence

from pytest_memorybench.core.types import Turn
from pytest_memorybench.scoring.terms import Words, words_in
from pytest_memorybench.scoring.wording import letters_of

# A turn with fewer words and fewer letters than this could stand inside any text by chance.
_DISTINCTIVE_WORDS, _DISTINCTIVE_LETTERS = 4, 18
_OPENING_WORDS = 2


class QuoteIndex:
    """A history's turns by their words, whatever the case and punctuation. Turns may be added between searches."""

    def __init__(self) -> None:
        self._equal: dict[str, list[str]] = {}
        self._by_words: dict[tuple[str, ...], list[str]] = {}
        # By their first words: how many words the turns have.
        self._lengths: dict[tuple[str, ...], set[int]] = {}

    def add(self, turn: Turn) -> None:
        for text in (turn.text, f"{turn.speaker}: {turn.text}") if turn.text.strip() else ():
            for key in {_spaced(text), letters_of(text)} - {""}:
                self._equal.setdefault(key, []).append(turn.id)
        if words := tuple(words_in(turn.text).words):
            self._by_words.setdefault(words, []).append(turn.id)
            self._lengths.setdefault(words[:_OPENING_WORDS], set()).add(len(words))

    def equal_to(self, text: str) -> Sequence[str]:
        """The ids of the turns that are this text, with or without their speaker."""
        return self._equal.get(_spaced(text)) or self._equal.get(letters_of(text), ())

    def within(self, text: str, found: Words, hinted: Collection[str]) -> Iterator[tuple[int, int, list[str]]]:
        """The first word of each quotation, the word after it, and its turns. A short one must be a hinted turn."""
        words, start = tuple(found.words), 0
        while start < len(words):
            lengths = {*self._lengths.get(words[start : start + _OPENING_WORDS], ()), 1}
            for end in sorted((start + length for length in lengths if start + length <= len(words)), reverse=True):
                turns = self._by_words.get(words[start:end], [])
                if turns and end - start < _DISTINCTIVE_WORDS and len("".join(words[start:end])) < _DISTINCTIVE_LETTERS:
                    turns = [turn for turn in turns if turn in hinted and _stands_apart(text, found, start, end)]
                if turns:
                    yield start, end, turns
                    start = end - 1
                    break
            start += 1


def _stands_apart(text: str, found: Words, start: int, end: int) -> bool:
    """Whether more than spaces part these words from those around them."""
    before = text[found.spans[start - 1][1] : found.spans[start][0]] if start else "."
    after = text[found.spans[end - 1][1] : found.spans[end][0]] if end < len(found.spans) else "."
    return bool(before.strip(" ") and after.strip(" "))


def _spaced(text: str) -> str:
    # The mark keeps it apart from a text's letters.
    return "=" + " ".join(text.casefold().split())
