"""Dates as people, spreadsheets and exports write them. One that can be read in two ways is never guessed."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta

from pytest_memorybench.datasets.custom.findings import quoted
from pytest_memorybench.datasets.custom.records import Record
from pytest_memorybench.support.dates import parse_date

DATE_ORDERS = ("dmy", "mdy", "ymd")

_NUMERIC = re.compile(r"(?<![\d:./-])(\d{1,2})([./-] ?| )(\d{1,2})\2(\d{4}|\d\d)(?![\d:])")
_SHORT_YEAR = re.compile(r"^(\d{1,2}[- ][a-z]{3,9}[- ])(\d\d)(?![\d:])", re.IGNORECASE)
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:T?(\d\d)(\d\d)(\d\d)Z?)?")
_SPREADSHEET_DAYS = re.compile(r"[2-6]\d{4}(?:[.,]\d{1,20})?")
_UNIX_TIME = re.compile(r"(\d{9,10})(?:\.\d+)?|(\d{10})\d{3}")


def written_date(record: Record, field: str = "date") -> str | None:
    """The record's date as text, joined with its time where a table has a column for each."""
    parts = [record.text(name) for name in (("date", "time") if field == "date" else (field,))]
    return " ".join(dict.fromkeys(part for part in parts if part)) or None


class Calendar:
    """Reads one file's dates. Without the option, a date such as 25/04/2024 settles the order for the others."""

    def __init__(self, order: str | None, all_dates: Iterable[str]) -> None:
        self._chosen = order
        numeric = (found for text in all_dates if (found := _NUMERIC.search(text)) and len(found[4]) == 4)
        shown = set(filter(None, map(_only_order, numeric)))
        self._order = order or (shown.pop() if len(shown) == 1 else None)
        # Whether the option decided any date.
        self.needed_option = False

    def read(self, record: Record, field: str = "date") -> datetime | None:
        text = written_date(record, field)
        if text is None:
            return None
        try:
            return _from_number(text) or parse_date(self._unambiguous(text))
        except ValueError as error:
            record.problem(f"{error}.")
            return None

    def _unambiguous(self, text: str) -> str:
        if compact := _COMPACT.fullmatch(text):
            return "{}-{}-{} {}:{}:{}".format(*compact.groups("00"))
        found = _NUMERIC.search(text)
        if found is None:
            return _SHORT_YEAR.sub(lambda short: f"{short[1]}{_full_year(short[2])}", text)
        parts = dict(zip(self._order_of(found, text), (found[1], found[3], found[4]), strict=True))
        if not 1 <= int(parts["m"]) <= 12 or len(parts["d"]) > 2:
            raise ValueError(f"{quoted(text)} is no date in the order {''.join(parts)}. Write it as 2024-03-25")
        return f"{text[: found.start()]}{_full_year(parts['y'])}-{parts['m']}-{parts['d']}{text[found.end() :]}"

    def _order_of(self, found: re.Match[str], text: str) -> str:
        plain = _only_order(found) or ("dmy" if int(found[1]) == int(found[3]) else None)
        if len(found[4]) == 2:
            plain = None
        if self._chosen:
            self.needed_option |= plain is None
            return self._chosen
        if order := plain or (self._order if len(found[4]) == 4 else None):
            return order
        raise ValueError(
            f"the date {quoted(text)} is ambiguous: its day and month could be either way round. "
            "Write it as 2024-03-25, or set the option date_order=dmy (day first) or date_order=mdy (month first)"
        )


def _only_order(found: re.Match[str]) -> str | None:
    first, second = int(found[1]), int(found[3])
    return "dmy" if first > 12 >= second else "mdy" if second > 12 >= first else None


def _full_year(year: str) -> int:
    """A year of two digits is from 1969 to 2068, as in POSIX."""
    return int(year) if len(year) > 2 else int(year) + (1900 if int(year) >= 69 else 2000)


def _from_number(text: str) -> datetime | None:
    if _SPREADSHEET_DAYS.fullmatch(text):
        return datetime(1899, 12, 30) + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
    if unix := _UNIX_TIME.fullmatch(text):
        return datetime(1970, 1, 1) + timedelta(seconds=int(unix[1] or unix[2]))
    return None
