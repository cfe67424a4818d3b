"""Recognising an answer key that a spreadsheet has rewritten, such as 45424 for a date."""

import re
from collections.abc import Callable
from datetime import date, timedelta
from decimal import Decimal
from typing import NamedTuple

from pytest_memorybench.datasets.custom.findings import quoted
from pytest_memorybench.support.dates import MONTHS

_SHORT_MONTHS = [month[:3].lower() for month in MONTHS]
_MONTH = "|".join(_SHORT_MONTHS)
_EXPONENT = re.compile(r"\d(?:[.,](\d{1,14}))?E\+[12]\d")
_DAY_NUMBER = re.compile(r"([1-6]\d{4})(?:[.,]\d{1,12})?")
_DAY_AND_MONTH = re.compile(rf"(\d\d?)[-. ]+({_MONTH})|({_MONTH})-(\d\d)", re.IGNORECASE)
_FRACTION = re.compile(r"0[.,]\d{1,17}")
_CUT_TO_15_DIGITS = re.compile(r"[1-9]\d{14}0{1,15}")
_SHAPES = re.compile(rf"[\d.,]{{2,30}}|{_EXPONENT.pattern}|(?i:{_DAY_AND_MONTH.pattern})|#{{4,}}")
_ASKS_WHEN = re.compile(
    r"^\W*(?:(?:since|until|by|from) )?(?:when|wann|quand|cuándo|quando|wanneer|kiedy)\b"
    r"|\b(?:dates?|birthday|anniversary|deadline|(?:what|which) (?:day|month|time)|datum|fecha)\b",
    re.IGNORECASE,
)
_ASKS_AMOUNT = re.compile(r"\bhow (?:many|much|far|long)\b|\b(?:number|code|total|amount|price|cost)\b", re.IGNORECASE)
_FIX = "Format the column as text, and type it again."


class Spoiled(NamedTuple):
    sentence: str
    # False where the key may be meant as it stands.
    is_certain: bool


def spoiled_key(key: str, question: str, context: Callable[[], str]) -> Spoiled | None:
    """What is wrong with the key, if anything. `context` gives the text in which the true answer should stand."""
    if not _SHAPES.fullmatch(key):
        return None
    said = context()
    # "45,424" and "45 424" are the key 45424, and 1234 5678 is one long number.
    numbers = {*re.findall(r"\d+(?:[.,]\d+)?", said), *_joined_numbers(said)}
    if key.removesuffix(".0") in numbers or (re.search(r"[^\d.,]", key) and key in said):
        return None
    asks_when = bool(_ASKS_WHEN.search(question)) and not _ASKS_AMOUNT.search(question)
    found = _long_number(key, numbers) or _date(key, said, asks_when, question) or _small(key, said, asks_when, numbers)
    return found and found._replace(sentence=f"the answer {quoted(key)} looks like {found.sentence}. {_FIX}")


def _joined_numbers(text: str) -> list[str]:
    return [re.sub(r"\D", "", number) for number in re.findall(r"\d+(?:[ ,.'-]\d+)+", text)]


def _long_number(key: str, numbers: set[str]) -> Spoiled | None:
    long = sorted(number for number in numbers if 10 < len(number) < 40 and number.isdecimal())
    if exponent := _EXPONENT.fullmatch(key):
        value = Decimal(key.replace(",", "."))
        step = Decimal(10) ** (value.adjusted() - len(exponent[1] or ""))
        if whole := next((number for number in long if abs(Decimal(number) - value) <= step / 2), None):
            return Spoiled(f"{whole}, as a spreadsheet shortens it", True)
        # Excel shows six digits. People who write an exponent give fewer.
        return Spoiled("a long number that a spreadsheet has shortened", len(exponent[1] or "") >= 5)
    if _CUT_TO_15_DIGITS.fullmatch(key):
        for number in (number for number in long if len(number) == len(key) and number[:14] == key[:14]):
            return Spoiled(f"{number}, of which a spreadsheet keeps 15 digits", True)
    return Spoiled("a cell that was too narrow for its value", True) if key.startswith("#") else None


def _date(key: str, said: str, asks_when: bool, question: str) -> Spoiled | None:
    if number := _DAY_NUMBER.fullmatch(key):
        day = date(1899, 12, 30) + timedelta(int(number[1]))
        if asks_when or (_mentions(said, day) and not _ASKS_AMOUNT.search(question)):
            return Spoiled(f"a spreadsheet's number for the date {day}", True)
    elif (parts := _DAY_AND_MONTH.fullmatch(key)) and not asks_when:
        one, other = int(parts[1] or parts[4]), _SHORT_MONTHS.index((parts[2] or parts[3]).lower()) + 1
        if typed := re.search(rf"(?<![\d/.-])(?:{one}[-/]{other}|{other}[-/]{one})(?![\d/-])", said):
            return Spoiled(f"{typed[0]}, which a spreadsheet takes for a date", True)
    return None


def _mentions(said: str, day: date) -> bool:
    number, month, name = f"0?{day.day}", f"0?{day.month}", rf"{_SHORT_MONTHS[day.month - 1]}[a-z]*\.?"
    in_words = rf"{number}(?:\.|st|nd|rd|th)? (?:of |de )?{name}|{name} {number}(?!\d)"
    in_digits = rf"{day}|(?:{number}[./]{month}|{month}/{number})[./](?:\d\d)?{day:%y}"
    return re.search(rf"\b(?:{in_words}|{in_digits})", said, re.IGNORECASE) is not None


def _small(key: str, said: str, asks_when: bool, numbers: set[str]) -> Spoiled | None:
    """A time of day, a percentage, or a code without its leading zeros."""
    if _FRACTION.fullmatch(key):
        value = Decimal(key.replace(",", "."))
        hour, minute = divmod(round(value * 24 * 60), 60)
        if asks_when:
            return Spoiled(f"a spreadsheet's number for the time {hour}:{minute:02}", True)
        if typed := re.search(rf"(?<![\d.]){re.escape(f'{(value * 100).normalize():f}')} ?%", said):
            return Spoiled(f"{typed[0]}, as a spreadsheet stores it", False)
    elif key.isdecimal() and len(key) > 2:
        for number in sorted(number for number in numbers if number.lstrip("0") == key):
            return Spoiled(f"{number}, whose leading zero a spreadsheet drops", False)
    return None
