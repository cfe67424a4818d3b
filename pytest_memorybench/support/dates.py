"""Reading English dates whatever the machine's locale, which `strptime`'s %B, %a and %p follow."""

import re
from datetime import datetime, timedelta, timezone
from typing import Any

import msgspec

MONTHS = (
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
)  # fmt: skip
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

_LONGEST = 100
# Unix times in seconds, from 1973 to 5138.
_EARLIEST, _LATEST = 1e8, 1e11
_CLOCK = re.compile(
    r"(?<![\d:])(?P<hour>\d{1,2})(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?|(?=\s*[ap]\.?m\b))"
    r"\s*(?:(?P<half>[ap])\.?m\b\.?)?"
    r"\s*(?:(?:z|utc|gmt)\b)?(?:(?P<sign>[+-])(?P<zone_hours>[01]\d):?(?P<zone_minutes>[0-5]\d)?$)?"
)
_FILLER = {"on", "at", "of", "the", "t", "st", "nd", "rd", "th"}


def parse_date(text: str) -> datetime:
    """A time without a zone; one with an offset is given in UTC. Raises `ValueError`, whose message is for the user.

    Reads `1:56 pm on 8 May, 2023`, `2023/05/30 (Tue) 10:18`, `March-15-2024`, ISO 8601 and their like.
    """
    try:
        if len(text) > _LONGEST:
            raise ValueError("it is too long")
        lowered = text.strip().lower()
        clock = _CLOCK.search(lowered)
        if clock is None:
            return _day(lowered)
        return _day(f"{lowered[: clock.start()]} {lowered[clock.end() :]}") + _time_of_day(clock)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"cannot read the date {text[:_LONGEST]!r}: {error}. Write it as 2023-05-08 13:56") from None


def unix_time(value: Any) -> float:
    """Seconds since 1970, from a date or a Unix time in seconds or any thousandth of them. No zone means UTC."""
    if isinstance(value, (int, float)) or (isinstance(value, str) and value.replace(".", "", 1).isdecimal()):
        candidates = [float(value) / unit for unit in (1, 1e3, 1e6, 1e9)]
    else:
        try:
            time = msgspec.convert(value, datetime)
        except msgspec.ValidationError:
            time = parse_date(str(value))
        candidates = [time.replace(tzinfo=time.tzinfo or timezone.utc).timestamp()]
    for seconds in candidates:
        if _EARLIEST <= seconds < _LATEST:
            return seconds
    raise ValueError(value)


def _day(text: str) -> datetime:
    words = [word for word in re.findall(r"[^\W\d_]+", text) if word not in _FILLER and not _number_of(word, WEEKDAYS)]
    numbers = re.findall(r"\d+", text)
    years = [number for number in numbers if len(number) == 4]
    rest = [int(number) for number in numbers if len(number) != 4]
    if unknown := [word for word in words if not _number_of(word, MONTHS)]:
        raise ValueError(f"{unknown[0]!r} is not an English month")
    if len(years) != 1 or len(words) + len(rest) != 2 or not rest:
        raise ValueError("it needs a day, a month and a year of four digits")
    if words:
        month, day = _number_of(words[0], MONTHS), rest[0]
    elif numbers[0] == years[0]:
        month, day = rest
    else:
        month, day = sorted(rest)
        if month != day <= 12:
            raise ValueError("the day and the month could be either way round")
    return datetime(int(years[0]), month, day)


def _number_of(word: str, names: tuple[str, ...]) -> int:
    """The place, from 1, of the name that `word` spells or abbreviates; 0 if there is none."""
    return next((n for n, name in enumerate(names, 1) if len(word) >= 3 and name.lower().startswith(word)), 0)


def _time_of_day(clock: re.Match[str]) -> timedelta:
    hour, minute, second = (int(clock[part] or 0) for part in ("hour", "minute", "second"))
    if hour > (12 if clock["half"] else 23) or minute > 59 or second > 59:
        raise ValueError("there is no such time of day")
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    offset = timedelta(hours=int(clock["zone_hours"] or 0), minutes=int(clock["zone_minutes"] or 0))
    return timedelta(hours=hour, minutes=minute, seconds=second) + (offset if clock["sign"] == "-" else -offset)
