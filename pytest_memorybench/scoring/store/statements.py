"""A memory's text reduced to what it states, so that rewordings of it come out alike."""

import functools
import re
import unicodedata
from collections.abc import Collection
from typing import Literal

import msgspec

from pytest_memorybench.scoring.store import vocabulary
from pytest_memorybench.scoring.terms import LETTER, english_stem
from pytest_memorybench.support.scripts import UNSPACED

# The signs that stand among a statement's terms, beside those of `vocabulary.LINKS`.
SELF, NOT, SAYS, AND = "@", "!", "~", "&"
Sort = Literal["filler", "sign", "reporting", "number", "decisive", "specific", "general", "unknown"]

_NUMBER = r"(?:(?<![\w)])-)?\d+(?:[.:/]\d+)*(?![^\W_])"
_ADDRESS = r"https?://[!-~]*[A-Za-z0-9]|(?<![\w.+-])[A-Za-z0-9_.+-]+@[A-Za-z0-9.-]*[A-Za-z]"
_TOKEN = re.compile(
    rf"{_ADDRESS}|"
    rf"[{UNSPACED}]|{_NUMBER}|{LETTER}+(?:'{LETTER}+)*(?:[+#]+|(?<=\b[ABO])-(?!\w))?|[,;:.!?()\n、。$€£%<>\u2600-\u27bf\U0001f300-\U0001faff]"
)
_ASCII_TOKEN = re.compile(
    rf"[A-Za-z][A-Za-z0-9]*(?:'[A-Za-z]+)*(?:[+#]+|(?<=\b[ABO])-(?!\w))?|{_NUMBER}|[A-Za-z0-9]+|[,;:.!?()\n$%<>]"
)
_MONTHS = vocabulary.MONTHS.split()
_ISO_DATE = re.compile(r"\b(\d{4})-(0[1-9]|1[0-2])-(\d\d)(?:T|\b)")
_NUMBER_FORM = re.compile(r"(?<=\d),(?=\d{3}\b)|(?<=\d)(?:st|nd|rd|th)\b")
_DATE = (
    r"(?:(?:\d+(?:[:./T+-]{1,2}\d+){0,12}(?![:./T+-]{0,2}\d)(?:st|nd|rd|th|Z|[ap]m)?"
    r"|[ap]m|utc|on|at|of|(?:mon|tues|wednes|thurs|fri|satur|sun)day"
    rf"|{'|'.join(f'{month[:3]}(?:{month[3:]})?' for month in _MONTHS)})\b[ ,]{{0,2}}){{1,10}}"
)
_LABEL = r"(?:as of|(?:noted|recorded|saved|stored|added|updated|mentioned|logged|said|stated)(?: again)?:?)"
_STAMP = re.compile(
    rf"[(\[](?P<a>{_LABEL} )?{_DATE}[)\]]|^(?P<b>{_LABEL} ){_DATE}[:,-]?|^{_DATE}(?::|[-–—|]) "
    rf"|(?:[,.;–—-] ?| (?=as of))(?P<c>{_LABEL} ){_DATE}\.?$"
    rf"|^(?P<d>on ){_DATE}(?=(?:\w+ ){{1,2}}(?:said|mentioned|stated|noted|shared|reported) that )",
    re.IGNORECASE,
)
_YEAR = re.compile(r"(?:19|20)\d\d")
_TAGS = re.compile(r"[(\[](?:tags?|source|category|confidence|score|id):[^()\[\]]{0,500}[)\]]|^\s*(?:[-*•]|\d\d?[.)]) ")
_PREAMBLE = re.compile(
    r"(?:[A-Za-z']+,? ){0,7}?(?:[A-Za-z]+:|that) |(?:As|From|Per|In|Just) (?:[A-Za-z']+ ){0,5}[A-Za-z]+, "
)
_RELATIVE_TIME = frozenset(["today", "yesterday", "tomorrow", "tonight", "last", "next", "ago"])
_POSSESSIVES = frozenset(["his", "her", "their", "my"])
_DETERMINERS = _POSSESSIVES | {"a", "an", "the"}
# Other forms of these mean something else, as "considers" does.
_NO_INFLECTIONS = ("evening", "considering", "owns", "owned", "relatives", "content")
_PUNCTUATION = frozenset(",;:.!?()\n、。")


class Statement(msgspec.Struct, gc=False):
    """What one text states."""

    # Its terms and signs, in order. Words that mean the same have one term.
    order: tuple[str, ...]
    # Those of its terms that no rewording changes: names, numbers and other values.
    decisive: tuple[str, ...]
    # Its first word's term, where that could be a name, and the name that follows it.
    opening: tuple[str, ...]
    # The date stamped on it, where it tells of an event: on another date, that is another event.
    stamp: str


def without_stamps(text: str) -> tuple[str, str, bool]:
    """The text without a system's tags and date stamps; one stamp; and whether it says when the text was noted."""
    text = _TAGS.sub("", text).strip()
    stamps = [found for found in _STAMP.finditer(text) if _YEAR.search(found[0])] if _YEAR.search(text) else []
    for found in reversed(stamps):
        text = f"{text[: found.start()]} {text[found.end() :]}".strip()
    # A bare date may be the event's own, so it counts first.
    stamp = min(stamps, key=lambda found: any(found.groups()), default=None)
    return (text, stamp[0], any(stamp.groups())) if stamp else (text, "", False)


def without_general_words(text: str, kept: Collection[str] = ()) -> str:
    """The text without the words that a writer of memories adds freely, such as "values" and "believes"."""

    def is_general_word(word: str) -> bool:
        return word not in kept and _meaning(word)[1] in ("general", "reporting")

    return re.sub(r"\b[a-z]+\b", lambda word: "so" if is_general_word(word[0]) else word[0], text)


def statement_of(text: str) -> Statement:
    if not text.isascii():
        text = re.sub("[\u200b-\u200d\u2060\ufeff\xad]", "", unicodedata.normalize("NFKC", text))
        text = re.sub("[‘’ʼ]", "'", text).replace("−", "-")
    stamped = text
    text, stamp, is_noting = without_stamps(text)
    if (preamble := _PREAMBLE.match(text)) and (names := _reported_by(preamble[0])) is not None:
        text = f"{names} {text[preamble.end() :]}"
    tokens = _tokens(text)
    order, decisive, opening = _read(tokens)
    # After "The flight is booked", a date is no stamp but the flight's.
    verbs = [word for word in tokens[1:3] if word not in ("is", "has") or stamped.startswith(stamp)] if stamp else []
    is_state = is_noting or any(map(_is_present_verb, verbs))
    if is_state and _RELATIVE_TIME.isdisjoint(order):
        stamp = ""
    return Statement(tuple(order), tuple(decisive), opening, stamp and " ".join(sorted(_read(_tokens(stamp))[1])))


def is_general(term: str) -> bool:
    return term in _general_terms()


def _is_present_verb(word: str) -> bool:
    return word in ("is", "has") or (
        word[-1] == "s" and word.islower() and _meaning(word)[1] in ("specific", "general")
    )


def _tokens(text: str) -> list[str]:
    if re.search(r"\d", text):
        text = _ISO_DATE.sub(lambda date: f"{int(date[3])} {_MONTHS[int(date[2]) - 1]} {date[1]} ", text)
        text = _NUMBER_FORM.sub("", text)
    return (_ASCII_TOKEN if text.isascii() and "@" not in text and "://" not in text else _TOKEN).findall(text)


def _reported_by(preamble: str) -> str | None:
    """Who speaks in an opening such as "Ann once told us that". None if the opening says more than that."""
    words = _tokens(preamble)
    cues = [sort == "reporting" or _stem(word) in _introducing() for _, sort, word, _ in map(_meaning, words)]
    if not any(cues):
        return None
    names, further = [], 0
    for place, (term, sort, _, is_capital) in enumerate(map(_meaning, words)):
        if cues[place]:
            continue
        if term in (NOT, "dislike") or sort in ("decisive", "number"):
            return None
        if term == SELF or (sort == "unknown" and is_capital):
            names.append(words[place])
        elif sort in ("unknown", "specific") and term != "from":
            further += 2 if words[place - 1] in _DETERMINERS else 1
    return " ".join(names) if further < 2 else None


def _read(tokens: list[str]) -> tuple[list[str], list[str], tuple[str, ...]]:
    """A statement's order, decisive terms and opening."""
    meanings, phrases = list(map(_meaning, tokens)), _phrases()
    order: list[str] = []
    decisive: list[str] = []
    opening: list[str] = []
    resume = 0
    for place, (term, sort, word, is_capital) in enumerate(meanings):
        if place < resume:
            continue
        if word in phrases and place + 1 < len(meanings):
            for phrase, meant in phrases[word].get(meanings[place + 1][2], ()):
                if phrase == [each[2] for each in meanings[place : place + len(phrase)]]:
                    (term, sort), resume, is_capital = meant, place + len(phrase), False
                    break
        if sort == "filler":
            continue
        if sort == "reporting" and not (place and meanings[place - 1][2] in _DETERMINERS):
            term, sort = SAYS, "sign"
        if sort == "sign":
            if term == "dislike":
                order += (NOT, "like")
            elif term == NOT or (order and order[-1] != term) or (not order and term == SELF):
                order.append(term)
            continue
        if is_capital and sort == "unknown" and len(order) == len(opening) < 2:
            opening.append(term)
        # "Lives with her sister" is not "her sister lives".
        if sort == "decisive" and place > 1 and tokens[place - 2] == "with" and tokens[place - 1] in _POSSESSIVES:
            order.append("with")
        # A noun such as "her canoe" is a detail, which a rewording keeps.
        is_noun = (
            sort in ("unknown", "specific")
            and place > 0
            and meanings[place - 1][2] in _DETERMINERS
            and (place + 1 == len(meanings) or meanings[place + 1][1] in ("filler", "sign"))
        )
        if (
            is_noun
            or sort in ("number", "decisive")
            or (is_capital and (sort == "unknown" or (order and order[-1] != AND)))
        ):
            decisive.append(term)
        order.append(term)
    while order and order[-1] in (AND, SAYS):
        order.pop()
    return order, decisive, tuple(opening)


@functools.lru_cache(maxsize=1 << 17)
def _meaning(token: str) -> tuple[str, Sort, str, bool]:
    """A token's term, its sort, its plain spelling, and whether it has a capital."""
    if token in _PUNCTUATION:
        return AND, "sign", token, False
    word = re.sub(r"'(?:s|m|re|ve|d|ll)$", "", token.casefold()).replace("'", "")
    exact, stems = _words()
    if word in exact:
        term, sort = exact[word]
    elif any(map(str.isdigit, word)):
        term, sort = word, "number"
    else:
        stem = _stem(word)
        # In other scripts, no list says which words a rewording may change.
        is_value = len(word) == 1 or not (stem.isascii() and stem.isalpha())
        term, sort = stems.get(stem) or (stem, "decisive" if is_value else "unknown")
    return term, sort, word, token[0].isupper()


def _stem(word: str) -> str:
    if not word.isascii():
        word = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word)))
    return english_stem(word) if word.isascii() else word


@functools.cache
def _entries() -> list[tuple[str, tuple[str, Sort]]]:
    """Each word or phrase of the vocabulary, with its term and sort."""
    signs = {SELF: vocabulary.SELF, NOT: vocabulary.NEGATING, "dislike": vocabulary.DISLIKING, **vocabulary.LINKS}
    entries: list[tuple[str, tuple[str, Sort]]] = [(word, ("", "filler")) for word in vocabulary.FILLER.split()]
    entries += [(word, (sign, "sign")) for sign, words in signs.items() for word in words.split()]
    entries += [(word, (_stem(word), "reporting")) for word in vocabulary.REPORTING.split()]
    entries += [(word, (str(number), "number")) for number, word in enumerate(vocabulary.NUMBERS.split())]
    lists: dict[Sort, str] = {
        "decisive": vocabulary.DECISIVE,
        "specific": vocabulary.SPECIFIC,
        "general": vocabulary.GENERAL,
    }
    for sort, text in lists.items():
        for group in map(str.split, re.split("[,\n]", text)):
            entries += [(word, (group[0], sort)) for word in group]
    return entries


@functools.cache
def _words() -> tuple[dict[str, tuple[str, Sort]], dict[str, tuple[str, Sort]]]:
    """The single words by their spelling, and by their stem."""
    exact = {word: meant for word, meant in reversed(_entries()) if "_" not in word}
    inflected = [(word, meant) for word, meant in exact.items() if meant[1] not in ("filler", "sign", "number")]
    inflected += [(word, exact[word]) for word in vocabulary.DISLIKING.split() if word in exact]
    return exact, {_stem(word): meant for word, meant in inflected if word not in _NO_INFLECTIONS}


@functools.cache
def _phrases() -> dict[str, dict[str, list[tuple[list[str], tuple[str, Sort]]]]]:
    """By their first two words, the longest first."""
    phrases: dict[str, dict[str, list[tuple[list[str], tuple[str, Sort]]]]] = {}
    for phrase, meant in sorted(_entries(), key=lambda entry: -len(entry[0])):
        if len(words := phrase.split("_")) > 1:
            phrases.setdefault(words[0], {}).setdefault(words[1], []).append((words, meant))
    return phrases


@functools.cache
def _introducing() -> frozenset[str]:
    return frozenset(map(_stem, vocabulary.INTRODUCING.split()))


@functools.cache
def _general_terms() -> frozenset[str]:
    return frozenset(term for _, (term, sort) in _entries() if sort == "general")
