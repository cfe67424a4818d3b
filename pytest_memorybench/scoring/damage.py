"""Whether evidence came back as it was said: with its date, its speaker and its words. Form alone is no damage."""

import functools
import re
import unicodedata
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from pytest_memorybench.scoring.hits import EvidenceTurn, Hit
from pytest_memorybench.scoring.wording import key_words, letters_of, sentences_of, words_of

# How far the clocks of the world stand from UTC.
_BEHIND, _AHEAD = timedelta(hours=12), timedelta(hours=14)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# How many letters, such as a date's, may stand between a turn and its speaker in a memory of several turns.
_NEAR = 32
# A hyphen is a minus sign only where it starts a number, and not in "3-5", "B-52" or a list's "- 5".
_NEGATIVE = re.compile(r"(?<![^\s(\[{:=~\"'“\u3000-\u9fff])-[$€£¥]?\.?(\d+)")
# One point or comma ends the whole part. "1,000", "1,2,3" and "8.5.2023" have no decimals.
_DECIMAL = re.compile(r"(?<![\d.,])(?:(?:\d+,)*(\d+)\.|(?:\d+\.)*(\d+),(?!\d{3}(?!\d))|(?<!\S)\.)(\d+)(?![.,]?\d)")
_SIGNS = str.maketrans("\u2010\u2011\u2013\u2212\u066b", "----.")


class Damage(NamedTuple):
    # The date is gone or wrong; None where the turn has none.
    date: bool | None
    # The speaker is gone or another.
    speaker: bool
    # The words are not all there, in their order, or a number has lost its sign or its decimal point.
    text: bool
    # The share of its key words that are gone.
    words_lost: float


def damage_to(turn: EvidenceTurn, hits: Sequence[Hit]) -> Damage | None:
    """None if the turn did not come back. Of several results that cover it, the best counts."""
    covering = [hit for hit in hits if turn.id in hit.evidence]
    if not covering:
        return None
    misdated = None if turn.time is None else not any(_is_dated(hit, turn.time) for hit in covering)
    if any(hit.text == turn.text for hit in covering):
        return Damage(misdated, False, False, 0.0)
    speaker, _, said = turn.text.partition(": ")
    whole = _letters(said) in _letters(covering[0].text) or _is_in_pieces(said, covering, hits)
    wanted = set() if whole else key_words(said)
    lost = wanted.difference(*(_key_words(hit.text) for hit in covering)) if wanted else wanted
    named = any(_names_speaker(hit, turn.id, speaker, said) for hit in covering)
    altered = not whole or alters_a_number(turn, hits)
    return Damage(misdated, not named, altered, len(lost) / len(wanted) if wanted else 0.0)


def _is_in_pieces(said: str, covering: Sequence[Hit], hits: Sequence[Hit]) -> bool:
    """A store may split a turn into sentences, and return each apart. Not each of those says enough to cover it."""
    sentences = sorted(map(letters_of, sentences_of(said)), key=len, reverse=True)
    return any(sentence in _letters(hit.text) for hit in covering for sentence in sentences) and all(
        any(sentence in _letters(hit.text) for hit in hits) for sentence in sentences
    )


def alters_a_number(turn: EvidenceTurn, hits: Sequence[Hit]) -> bool:
    """Whether the turn came back with all its letters and digits, but without a minus sign or a decimal point."""
    covering = [hit for hit in hits if turn.id in hit.evidence]
    if not covering or any(hit.text == turn.text for hit in covering):
        return False
    for sentence in sentences_of(turn.text.partition(": ")[2]):
        if numbers := _marked_numbers(sentence):
            copies = [_with_plain_signs(hit.text) for hit in hits if _letters(sentence) in _letters(hit.text)]
            if copies and not any(all(re.search(number, copy) for number in numbers) for copy in copies):
                return True
    return False


def _marked_numbers(text: str) -> list[str]:
    """A pattern for each of its negative and decimal numbers, which allows a space and either decimal mark."""
    plain = _with_plain_signs(text)
    negative = [rf"(?<!\d)- ?[$€£¥]?\.?{digits}" for digits in _NEGATIVE.findall(plain)]
    return negative + [rf"{one or other} ?[.,] ?{decimals}" for one, other, decimals in _DECIMAL.findall(plain)]


def _with_plain_signs(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_SIGNS)


def _is_dated(hit: Hit, said: datetime) -> bool:
    given = hit.time
    if given == said:
        return True
    if given is None:
        # Most texts have no year, and are spared the compiling of a pattern.
        return any(str(day.year) in hit.text and _written(day).search(hit.text) for day in _days_of(said))
    if given.date() == said.date() or abs(given.replace(tzinfo=None) - said.replace(tzinfo=None)) <= _AHEAD:
        return True
    return given.time() == time.min and given.date() in _days_of(said)


def _days_of(moment: datetime) -> set[date]:
    """The days on which a moment falls in some time zone. Midnight is taken for a day without an hour."""
    if moment.time() == time.min or not datetime.min.year < moment.year < datetime.max.year:
        return {moment.date()}
    return {(moment - _BEHIND).date(), moment.date(), (moment + _AHEAD).date()}


@functools.lru_cache(maxsize=512)
def _written(day: date) -> re.Pattern[str]:
    """Matches the day as in 2023-05-08, 20230508, 8 May 2023, May 8th, 2023, 08.05.2023 or 2023年5月8日."""
    y, m, d = day.year, rf"(?:0?{day.month}|{_MONTHS[day.month - 1]}[a-z]*)", rf"0?{day.day}(?:st|nd|rd|th)?"
    orders = (r"(?:[\W年月]{1,2}| of )".join(map(str, parts)) for parts in ((y, m, d), (d, m, y), (m, d, y)))
    return re.compile(rf"(?<!\d)(?:{'|'.join(orders)}|{y}{day.month:02}{day.day:02})(?!\d)", re.IGNORECASE)


def _names_speaker(hit: Hit, turn: str, speaker: str, said: str) -> bool:
    name, words, text = letters_of(speaker), _letters(said), _letters(hit.text)
    start = text.find(words)
    if not name:
        return True
    if start < 0:
        return _mentions(hit.text, name) > 0
    if hit.sources == (turn,):
        return _mentions(hit.text, name) > _mentions(said, name)
    # Among several turns every speaker is named somewhere, so the name must be just before this one, or end its line.
    end, line_end = start + len(words), 0
    for line in hit.text.splitlines():
        line_end += len(_letters(line))
        if line_end >= end:
            break
    reach = len(name) + _NEAR
    return name in text[max(0, start - reach) : start] or (line_end - end <= reach and name in text[end:line_end])


def _mentions(text: str, name: str) -> int:
    """How often the name stands in the text as whole words, or with the ending 's."""
    return len(re.findall(rf"(?<!\S){' ?'.join(map(re.escape, name))}s?(?!\S)", " ".join(words_of(text))))


# The same memories come back for question after question.
_letters = functools.lru_cache(maxsize=128)(letters_of)
_key_words = functools.lru_cache(maxsize=512)(key_words)
