"""Cutting a text into words, sentences and terms, in any script and with no model."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from pytest_memorybench.scoring.wording import letters_of
from pytest_memorybench.support.scripts import HAN, UNSPACED

# Many scripts write vowels as marks, which `\w` leaves out.
LETTER = rf"(?:[^\W_{UNSPACED}]|[\u0300-\u036f\u0591-\u05c7\u0610-\u061a\u064b-\u065f\u0900-\u0963\u0966-\u0dff])"
_WORD = re.compile(rf"([{UNSPACED}]|{LETTER}+(?:['’]{LETTER}+)*)")
_ASCII_WORD = re.compile(r"([a-z0-9]+(?:'[a-z0-9]+)*)")
_SENTENCE_END = re.compile(r"[.!?…][\"'”’)\]]*\s|[\n;|。！？；।؟•]")
_NEGATIVE = re.compile(
    r"stop|quit|former|avoid|lack|refus|fail|hate|ceas|gave|un(?!der|til|iv)|dis[lai]|nobody|nothing"
)
_STEM_LETTERS = 5
_LONGEST_SENTENCE, _PART_WORDS = 60, 20
_ABBREVIATIONS = ("mr", "mrs", "ms", "dr", "st", "vs")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# English words that carry no content. In other languages, a word's weight rests on its rarity and its length alone.
_FUNCTION_WORDS = _words(
    """a about above after again all along already also always am among an and another any anything are around as at
    be because been before being between both but by can could did do does doing done down due during each either
    else especially even ever every for from get gets getting go goes going got had has have having he hed her here
    hers herself hes him himself his how i id if ill im in including into is it its itself ive just let lets like lot
    lots many may me might more most much must my myself now of off oh on once one ones only onto or other others
    our ours out over own quite really same shall she shes should since so some someone something still such than
    that thats the their theirs them themselves then there theres these they theyre theyve thing things this those
    though through to too toward towards under until up upon us various very was way we well were weve what whats
    when where whether which while who whom whose why will with within would yes yet you youd youll your youre yours
    yourself youve hey hi hello wow yeah yep ok okay thanks thank"""
)
# How a memory reports what was said. They are no part of it.
_REPORTING = _words(
    """user users assistant speaker conversation conversations chat chatted said say says saying tell tells told
    mention mentions mentioned mentioning state states stated note notes noted report reports reported explain
    explains explained express expresses expressed expressing describe describes described discuss discusses
    discussed discussing talk talks talked ask asks asked reply replies replied respond responds responded
    remarks remarked commented recounts recounted recalled reveals revealed confirms confirmed
    acknowledges acknowledged indicates indicated indicating according recently currently previously fact memory"""
)
NEGATIONS = _words(
    """no not never none nor neither cannot without cant dont doesnt didnt isnt arent wasnt werent wont wouldnt
    couldnt shouldnt havent hasnt hadnt nicht kein keine keinen nie ne pas jamais nunca não non niet geen inte ikke
    ej не нет ни 不 没 沒 未 无"""
)
_GLUE = _FUNCTION_WORDS | _REPORTING | NEGATIONS
_MONTHS_AND_DAYS = _words(
    """january february march april may june july august september october november december jan feb mar apr jun jul aug
    sep sept oct nov dec monday tuesday wednesday thursday friday saturday sunday pm"""
)
_DATE_NUMBER = re.compile(r"(19|20)\d\d|\d\d?(st|nd|rd|th)")


class Words(NamedTuple):
    """A text's words, without case or punctuation, and where they stand."""

    words: tuple[str, ...]
    starts: list[int]
    ends: list[int]
    # What stands before each word, and after the last.
    gaps: list[str]


def words_in(text: str) -> Words:
    parts = _ASCII_WORD.split(text.lower()) if text.isascii() else _WORD.split(text)
    edges = list(itertools.accumulate(map(len, parts)))
    return Words(tuple(map(_plain, parts[1::2])), edges[:-1:2], edges[1::2], parts[::2])


def plain_words(text: str) -> tuple[str, ...]:
    """The same words as `words_in`, without their places."""
    return tuple(map(_plain, _ASCII_WORD.findall(text.lower()) if text.isascii() else _WORD.findall(text)))


def sentences_in(found: Words, first: int, last: int) -> Iterator[tuple[int, int]]:
    """The sentences, lines and list items among these words, by position. A very long one is cut into parts."""
    gaps = enumerate(found.gaps[first + 1 : last], first + 1)
    starts = [place for place, gap in gaps if gap != " " and _ends_sentence(gap, found.words[place - 1])]
    for start, end in itertools.pairwise([first, *starts, last] if first < last else []):
        size = end - start
        # Cut into parts, a long list of keywords would pass for many short facts.
        if size > _LONGEST_SENTENCE and sum(len(word) < 4 for word in found.words[start:end]) > size / 4:
            parts = -(-size // _PART_WORDS)
            yield from itertools.pairwise(start + size * part // parts for part in range(parts + 1))
        else:
            yield start, end


def terms_of(words: Sequence[str]) -> list[str]:
    """Each word's term, which is empty where it has no content. Kana and Thai go by pairs of characters."""
    terms = list(map(term_of, words))
    if not "".join(words).isascii():
        for place, (before, word) in enumerate(itertools.pairwise(words), 1):
            if not terms[place] and _is_syllable(word) and _is_syllable(before):
                terms[place] = before + word
    return terms


@functools.lru_cache(maxsize=1 << 16)
def term_of(word: str) -> str:
    """What a word's inflections have in common. Empty for a word without content."""
    if word in _GLUE:
        return ""
    if not word.isalpha() and any(map(str.isdigit, word)):
        return word
    if len(word) == 1:
        return word if re.match(f"[{HAN}가-힣]", word) else ""
    if "가" <= word[0] <= "힣":
        return word[:2]
    # Without accents, which inflection and typing both change.
    stem = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word))
    stem = english_stem(stem) if stem.isascii() else stem.removeprefix("ال")
    return (stem[:3] + stem[3:].rstrip("aeiouyаеиоуыьэюяαεηιουςω"))[:_STEM_LETTERS]


def english_stem(word: str) -> str:
    return str(_english_stemmer().stemWord(word))


def glue_in(words: Iterable[str]) -> int:
    """How many of the words are English ones that only hold a sentence together."""
    return sum(map(_GLUE.__contains__, words))


@functools.lru_cache(maxsize=1 << 16)
def has_negative_sense(word: str) -> bool:
    """Whether a rewording could put this word in place of a negation, as "stopped" for "not any more"."""
    return word in NEGATIONS or _NEGATIVE.match(word) is not None


def date_places(words: Sequence[str]) -> list[int]:
    """The positions of the months, weekdays and years, and of the small numbers near one."""
    places = list(itertools.compress(itertools.count(), map(_is_calendar_word, words)))
    nearby = {near for place in places for near in range(max(0, place - 3), min(len(words), place + 4))}
    return places + [place for place in nearby if words[place].isdigit() and len(words[place]) <= 2]


@functools.lru_cache(maxsize=1 << 16)
def _is_calendar_word(word: str) -> bool:
    return word in _MONTHS_AND_DAYS or _DATE_NUMBER.fullmatch(word) is not None


def _ends_sentence(gap: str, word_before: str) -> bool:
    is_abbreviation = gap == ". " and (
        word_before in _ABBREVIATIONS or (len(word_before) == 1 and word_before.isalpha())
    )
    return not is_abbreviation and _SENTENCE_END.search(gap) is not None


@functools.lru_cache(maxsize=1 << 12)
def _is_syllable(word: str) -> bool:
    """Whether it is a character of a script without spaces. Hiragana mostly spell particles and endings."""
    return re.fullmatch(f"[{UNSPACED}]", word) is not None and not re.match(f"[{HAN}\u3041-\u309f]", word)


@functools.cache
def _english_stemmer() -> Any:
    import Stemmer

    return Stemmer.Stemmer("english", 0)


_plain = functools.lru_cache(maxsize=1 << 16)(letters_of)
