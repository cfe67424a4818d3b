"""Whether evidence came back as it was said: with its date, its speaker and its words. Form alone is no damage."""

import functools
import re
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


class Damage(NamedTuple):
    # The date is gone or wrong; None where the turn has none.
    date: bool | None
    # The speaker is gone or another.
    speaker: bool
    # The words are not all there, in their order.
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
    # A store may split a turn into sentences, and return each apart. Not each of those says enough to cover it.
    whole = _letters(said) in _letters(covering[0].text) or all(
        any(sentence in _letters(hit.text) for hit in hits) for sentence in map(letters_of, sentences_of(said))
    )
    wanted = set() if whole else key_words(said)
    lost = wanted.difference(*(_key_words(hit.text) for hit in covering)) if wanted else wanted
    named = any(_names_speaker(hit, turn.id, speaker, said) for hit in covering)
    return Damage(misdated, not named, not whole, len(lost) / len(wanted) if wanted else 0.0)


def _is_dated(hit: Hit, said: datetime) -> bool:
    given = hit.time
    if given == said:
        return True
    if given is None:
        return any(_written(day).search(hit.text) for day in _days_of(said))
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
