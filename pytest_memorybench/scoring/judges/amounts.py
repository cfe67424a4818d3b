"""Comparing the numbers of a reply with those of a key."""

import math
import re

from pytest_memorybench.scoring.judges.base import Verdict
from pytest_memorybench.scoring.judges.key import Key
from pytest_memorybench.scoring.judges.words import Word, content_words, next_to, stems

_MAY_BE_OFF_BY_ONE = ("day", "week", "month")
# By stem. Units of one scale convert exactly.
_SCALES = ({"day": 1, "week": 7}, {"month": 1, "year": 12}, {"second": 1, "minut": 60, "hour": 3600})
_UNITS = {"a.m", "p.m", *(unit for scale in _SCALES for unit in scale)}
_TOTAL = re.compile(r"\b(?:total|altogether|in all)\b", re.IGNORECASE)


def compare_amounts(key: Key, wanted: list[Word], passage: str) -> Verdict | None:
    """A verdict where numbers settle it. `passage` has no dates left in it."""
    telling = key.telling(wanted)
    numbers = [word for word in telling if word.is_number]
    if not numbers:
        return None
    counts = key.asks("how (?:many|much|long|old|far)")
    said = content_words(_total(passage) if counts and len(numbers) == 1 else passage)
    offered = [word for word in said if word.is_number and not word.negated]
    missed = [number for number in numbers if not any(_same(key, number, wanted, other, said) for other in offered)]
    is_amount = counts or len(telling) <= 2 * len(numbers)
    if numbers[0] in missed and (is_amount or numbers[0].stem in stems(offered)):
        return Verdict(0.0, f"The reply lacks the key's amount, {numbers[0].stem}.")
    if missed and stems(offered) - stems(wanted) - key.given:
        return Verdict(0.0, "The reply has another number than the key.")
    if not missed and (counts or (is_amount and key.off_by_one)):
        return Verdict(1.0, "The reply has the key's amount.")
    return None


def _total(passage: str) -> str:
    """Where a reply adds up, its terms are not its answer."""
    clauses = re.split(r"[\n;:]|, ", passage)
    return "\n".join(clause for clause in clauses if _TOTAL.search(clause) and re.search(r"\d", clause)) or passage


def _same(key: Key, number: Word, wanted: list[Word], other: Word, said: list[Word]) -> bool:
    unit, other_unit = _unit(number, wanted), _unit(other, said)
    if unit and other_unit and unit != other_unit:
        for scale in _SCALES:
            if unit in scale and other_unit in scale:
                return _value(number) * scale[unit] == _value(other) * scale[other_unit]
        # "3 weeks" for "3 months"; "2 dogs and a cat" for "2 cats and a dog".
        if {unit, other_unit} <= _UNITS or (other_unit in stems(wanted) and other_unit not in key.given):
            return False
    slack = key.off_by_one and any(name == unit or (not unit and name in key.given) for name in _MAY_BE_OFF_BY_ONE)
    return number.stem == other.stem or abs(_value(number) - _value(other)) <= slack


def _unit(number: Word, words: list[Word]) -> str | None:
    following = next_to(number, words, 1)
    return following.stem if following else None


def _value(number: Word) -> float:
    """NaN, which equals nothing, for a time of day or a version."""
    return float(number.stem) if re.fullmatch(r"\d{1,15}(\.\d+)?", number.stem) else math.nan
