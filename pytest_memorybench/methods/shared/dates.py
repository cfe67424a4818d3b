"""English dates in running text: "last Friday" against a session's date, and "May 2023" in a question."""

import calendar
import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from pytest_memorybench.support.dates import MONTHS, WEEKDAYS

# The first month of each season, in the northern hemisphere.
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_AMOUNTS = {"a couple of": 2, "a couple": 2, "a few": 3, "few": 3, "several": 4, "an": 1, "a": 1} | {
    word: amount for amount, word in enumerate(_NUMBERS, 1)
}
_DAYS_AWAY = {
    "the day before yesterday": -2, "the day after tomorrow": 2, "yesterday": -1, "last night": -1, "tomorrow": 1,
    "today": 0, "tonight": 0, "this morning": 0, "this afternoon": 0, "this evening": 0,
}  # fmt: skip
_STEPS = {"this past": -1, "last": -1, "this": 0, "next": 1}
_WEEKDAY = "|".join(f"{day}|{day[:3]}" for day in WEEKDAYS) + "|Tues|Thurs"
_MONTH = "|".join(f"{month}|{month[:3]}" for month in MONTHS) + "|Sept"

# "the last week of June" and "my last year at school" say nothing about today.
_NOT_OWNED = "".join(rf"(?<!\b{word} )" for word in ("the", "my", "our", "his", "their", "your", "its"))
RELATIVE = re.compile(
    rf"\b(?:(?P<day>{'|'.join(_DAYS_AWAY)})"
    rf"|(?P<amount>\d{{1,3}}|{'|'.join(_AMOUNTS)}) (?P<unit>day|weekend|week|month|year)s? ago"
    rf"|{_NOT_OWNED}(?P<step>{'|'.join(_STEPS)}) (?P<span>weekend|week|month|year|{'|'.join(_SEASONS)}|{_WEEKDAY}))\b",
    re.IGNORECASE | re.ASCII,
)
_ISO = re.compile(r"(\d{4})(?:-(\d\d)(?:-(\d\d)(?:[T ][\d:.+Z-]+)?)?)?")
_WRITTEN = re.compile(
    rf"\b(?:(?P<iso>\d{{4}}-\d\d-\d\d)"
    rf"|(?:(?P<before>\d\d?)(?:st|nd|rd|th)? (?:of )?)?(?P<month>{_MONTH})\b\.?"
    rf"(?: (?P<after>\d\d?)(?:st|nd|rd|th)?\b)?(?:,? ?(?:of )?(?P<year>\d{{4}}))?"
    rf"|(?P<alone>(?:19|20)\d\d))\b",
    re.IGNORECASE | re.ASCII,
)
_PREPOSITION = re.compile(r"\b(?:since|until|till|from|by|of|for|on|in|before|after|during|than) $", re.IGNORECASE)


@dataclass(frozen=True)
class DateRange:
    """From the first day to the last, both included, and how a person would write it."""

    first: date
    last: date
    label: str

    @property
    def start(self) -> datetime:
        return datetime(self.first.year, self.first.month, self.first.day)

    @property
    def phrase(self) -> str:
        return f"{'on' if self.first == self.last else 'in'} {self.label}"

    def days_from(self, other: "DateRange") -> int:
        """0 where the two overlap."""
        return max(0, (self.first - other.last).days, (other.first - self.last).days)


def day(when: date) -> DateRange:
    when = date(when.year, when.month, when.day)
    return DateRange(when, when, f"{when.day} {MONTHS[when.month - 1]} {when.year}")


def month(year: int, number: int) -> DateRange:
    """`number` may run past either end of the year."""
    year, index = divmod(year * 12 + number - 1, 12)
    first = date(year, index + 1, 1)
    return DateRange(first, first.replace(day=calendar.monthrange(year, index + 1)[1]), f"{MONTHS[index]} {year}")


def year(number: int) -> DateRange:
    return DateRange(date(number, 1, 1), date(number, 12, 31), str(number))


def from_iso(text: str) -> DateRange | None:
    """2023, 2023-05 or 2023-05-07, at its own precision. Raises ValueError for a date that does not exist."""
    found = _ISO.fullmatch(text.strip())
    if found is None:
        return None
    first = date(int(found[1]), int(found[2] or 1), int(found[3] or 1))
    return day(first) if found[3] else month(first.year, first.month) if found[2] else year(first.year)


def relative_periods(text: str, today: date) -> list[DateRange]:
    """What each relative expression means, when it is said today."""
    periods = []
    for found in RELATIVE.finditer(text):
        try:
            periods.append(_resolve(found, day(today).first))
        except (ValueError, OverflowError):
            continue  # before the year 1
    return periods


def written_periods(text: str, today: date) -> list[DateRange]:
    """The dates that a text spells out. One without a year is the latest that has begun by today."""
    periods = []
    for found in _WRITTEN.finditer(text):
        try:
            period = _read(found, day(today).first)
        except ValueError:
            continue  # such as 31 February
        if period:
            periods.append(period)
    return periods


def with_absolute_date(text: str, occurred: DateRange) -> str:
    """Put the event's date, which is never shifted again, in place of the relative expressions.

    One date cannot stand for two different expressions, so a text that has them is left as it is.
    """

    def absolute(found: re.Match[str]) -> str:
        before, after = text[: found.start()], text[found.end() :]
        bare = _PREPOSITION.search(before[-12:]) or after.startswith(("'s", "’s"))
        words = occurred.label if bare else occurred.phrase
        return words[0].upper() + words[1:] if found[0][0].isupper() else words

    if len({found[0].lower() for found in RELATIVE.finditer(text)}) > 1:
        return text
    return RELATIVE.sub(absolute, text)


def _resolve(found: re.Match[str], today: date) -> DateRange:
    if found["day"]:
        return day(today + timedelta(_DAYS_AWAY[found["day"].lower()]))
    if found["unit"]:
        amount = found["amount"].lower()
        return _shifted(today, found["unit"].lower(), -(_AMOUNTS.get(amount) or int(amount)))
    return _shifted(today, found["span"].lower(), _STEPS[found["step"].lower()])


def _shifted(today: date, span: str, steps: int) -> DateRange:
    if span == "day":
        return day(today + timedelta(steps))
    if span == "month":
        return month(today.year, today.month + steps)
    if span == "year":
        return year(today.year + steps)
    if span in _SEASONS:
        return _season(today, span, steps)
    monday = today - timedelta(today.weekday())
    if span in ("week", "weekend"):
        first = monday + timedelta(7 * steps + (5 if span == "weekend" else 0))
        return DateRange(first, monday + timedelta(7 * steps + 6), f"the {span} of {day(first).label}")
    named = monday + timedelta([name[:3].lower() for name in WEEKDAYS].index(span[:3]))
    # "Last Friday" is the latest before today, and "next Friday" the first after it.
    if (steps < 0 and named >= today) or (steps > 0 and named <= today):
        named += timedelta(7 * steps)
    return day(named)


def _season(today: date, name: str, steps: int) -> DateRange:
    def starting_in(number: int) -> DateRange:
        return DateRange(
            month(number, _SEASONS[name]).first, month(number, _SEASONS[name] + 2).last, f"{name} {number}"
        )

    near = [starting_in(today.year + offset) for offset in range(-2, 2)]
    if steps < 0:
        return [season for season in near if season.last < today][-1]
    if steps > 0:
        return next(season for season in near if season.first > today)
    return min(near, key=day(today).days_from)


def _read(found: re.Match[str], today: date) -> DateRange | None:
    if not found["month"]:
        return from_iso(found["iso"] or found["alone"])
    number = [name[:3].lower() for name in MONTHS].index(found["month"][:3].lower()) + 1
    day_number = found["before"] or found["after"]
    # Alone, "May" and "April" are a verb and a name more often than months.
    if not (day_number or found["year"] or _PREPOSITION.search(found.string[: found.start()][-12:])):
        return None
    begun = (number, int(day_number or 1)) <= (today.month, today.day)
    in_year = int(found["year"] or (today.year if begun else today.year - 1))
    return day(date(in_year, number, int(day_number))) if day_number else month(in_year, number)
