"""A text without its form: letter case, punctuation and white space."""

import functools
import re
import string
import unicodedata

from pytest_memorybench.support.scripts import has_unspaced, spaced_out

_TO_SPACES = str.maketrans(dict.fromkeys(string.punctuation, " ") | {"'": None})
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
# English words of four letters or more that say little about what a text is about.
_COMMON = frozenset(
    re.findall(
        r"\w+",
        """about after again also been before being cant could didnt does doesnt doing dont each even ever from have
        having here into isnt just like many more most much must only other over really same should some such sure
        than thank thanks that thats their them then there these they this those very were what whats when where
        which while will with wont would your youre youve""",
    )
)


def words_of(text: str) -> list[str]:
    if text.isascii():
        return text.lower().translate(_TO_SPACES).split()
    plain = spaced_out(unicodedata.normalize("NFKC", text).casefold()).replace("’", "'").translate(_TO_SPACES)
    return re.sub(r"[^\x00-\x7f]", lambda found: _letter_or_space(found[0]), plain).split()


def letters_of(text: str) -> str:
    """Without spaces too, since stripping punctuation may either join words or split them."""
    return "".join(words_of(text))


def key_words(text: str) -> set[str]:
    """The words that carry a text's content, cut to five letters so that most inflections match."""
    return {
        word[:5] for word in set(words_of(text)) - _COMMON if len(word) > 3 or not word.isalpha() or has_unspaced(word)
    }


def sentences_of(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text) if sentence.strip()]


@functools.lru_cache(maxsize=8192)
def _letter_or_space(character: str) -> str:
    # Many scripts write vowels as marks. An emoji's variation selector is a mark too, but no letter.
    return character if unicodedata.category(character)[0] in "LNM" and character != "\ufe0f" else " "
