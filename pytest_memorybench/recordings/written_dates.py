"""Finding the dates in a prompt or a reply, and writing another day in the same form.

Which text counts as a date must never depend on the day that it names, or a recording would fit only some days.
"""

import contextlib
import re
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

# Not from `calendar`, whose names follow the locale.
_MONTHS = [
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
]
_WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_SHORT_MONTHS = [month[:3] for month in _MONTHS]

_MONTH = rf"(?P<name>{'|'.join([*_MONTHS, 'Sept', *_SHORT_MONTHS])})\.?"
_WEEKDAY = rf"(?P<weekday>{'|'.join([*_WEEKDAYS, *(day[:3] for day in _WEEKDAYS)])})(?![a-z])"
_DAY = r"(?<!\d)(?P<day>\d\d?)(?P<suffix>st|nd|rd|th)?"
_TIME = (
    r"\d\d?:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?:\s?[AaPp][Mm]\b)?(?:Z| ?[+-]\d\d:?\d\d| (?:UTC|GMT|[A-Z]{1,3}[SD]?T)\b)?"
)
_YEAR = r"(?P<year>20\d\d)"

# Finding the year first, and then looking around it, is many times faster than one pattern over a whole prompt.
_ANY_YEAR = re.compile(r"20(?<!\d20)\d\d")
_FROM_YEAR = [
    re.compile(rf"{_YEAR}[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)(?!\d)日?"),
    re.compile(rf"{_YEAR}(?P<month>[01]\d)(?P<day>[0-3]\d)(?:[T_-]?\d{{6}}Z?)?(?!\w)"),
]
_UP_TO_YEAR = [
    re.compile(rf"{_MONTH}  ?{_DAY},? (?:{_TIME} )?{_YEAR}\Z"),
    re.compile(rf"{_DAY}(?: of | |-){_MONTH}(?:, | |-){_YEAR}\Z"),
    re.compile(rf"(?<!\d)(?P<month>\d\d?)[-/.](?P<day>\d\d?)[-/.]{_YEAR}\Z"),
]
_BEFORE = re.compile(rf"(?:(?<!\d){_TIME} on )?(?:{_WEEKDAY},? (?:the )?)?\Z")
_AFTER = re.compile(rf"(?:,? \(?{_WEEKDAY}\)?)?(?:(?:T|,? at |,? ){_TIME})?")
_LONGEST_SIDE = 48


class WrittenDate(NamedTuple):
    """A date with the weekday and the time of day that stand beside it."""

    start: int
    end: int
    # Each day that it may mean (03/04/2026 has two), and where its fields are: start, end and the field's code.
    readings: dict[date, list[tuple[int, int, str]]]


def find_dates(text: str) -> Iterator[WrittenDate]:
    done = 0
    for year in _ANY_YEAR.finditer(text):
        if year.start() < done or not (core := _date_around(text, year, done)):
            continue
        before = _BEFORE.search(text, max(done, core.start() - _LONGEST_SIDE), core.start())
        after = _AFTER.match(text, core.end())
        assert before and after  # both may be empty
        done = after.end()
        weekdays = [(*side.span("weekday"), _name_code("a", side["weekday"])) for side in (before, after) if side[1]]
        readings = {day: sorted(fields + weekdays) for day, fields in _readings(core)}
        yield WrittenDate(before.start(), done, readings)


def field_of(day: date, code: str) -> str | None:
    """One field of a date. The codes are those of `strftime`, and `th` for the ordinal's ending."""
    month, weekday = _MONTHS[day.month - 1], _WEEKDAYS[day.weekday()]
    ending = "th" if day.day in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(day.day % 10, "th")
    numbers = {"Y": f"{day.year}", "m": f"{day.month:02}", "-m": f"{day.month}", "d": f"{day.day:02}"}
    names = {"-d": f"{day.day}", "th": ending, "B": month, "b": month[:3], "A": weekday, "a": weekday[:3]}
    return (numbers | names).get(code)


def _date_around(text: str, year: re.Match[str], done: int) -> re.Match[str] | None:
    for pattern in _FROM_YEAR:
        if found := pattern.match(text, year.start()):
            return found
    if not text[year.end() : year.end() + 1].isdigit():
        for pattern in _UP_TO_YEAR:
            if found := pattern.search(text, max(done, year.start() - _LONGEST_SIDE), year.end()):
                return found
    return None


def _readings(found: re.Match[str]) -> Iterator[tuple[date, list[tuple[int, int, str]]]]:
    groups = found.groupdict()
    if name := groups.get("name"):
        codes = {"year": "Y", "name": _name_code("b", name), "day": "d" if found["day"][0] == "0" else "-d"}
        options = [(_SHORT_MONTHS.index(name[:3]) + 1, int(found["day"]), codes | {"suffix": "th"})]
    else:
        bare = "-" if 1 in (len(found["month"]), len(found["day"])) else ""
        orders = [("month", "day"), ("day", "month")][: 1 if found.start() == found.start("year") else 2]
        options = [(int(found[m]), int(found[d]), {"year": "Y", m: f"{bare}m", d: f"{bare}d"}) for m, d in orders]
    for month, day, codes in options:
        with contextlib.suppress(ValueError):
            fields = [(*found.span(group), code) for group, code in codes.items() if groups[group]]
            yield date(int(found["year"]), month, day), fields


def _name_code(short: str, name: str) -> str:
    return short.upper() if name in _MONTHS or name in _WEEKDAYS else short
