"""The usual names of a memory's fields. Letter case, spaces and punctuation never matter."""

import contextlib
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any

from pytest_memorybench.datasets.tables import plain_heading
from pytest_memorybench.support.dates import unix_time
from pytest_memorybench.support.text import encodable

TEXTS = ("memory", "fact", "text", "content", "memorytext", "memorycontent")
# These hold the text only in a record that has none of `TEXTS`.
OTHER_TEXTS = ("note", "data", "value", "summary", "statement", "observation", "body", "document", "pagecontent")
USERS = (
    "userid", "user", "useruuid", "username", "owner", "ownerid", "customerid", "customer", "enduser", "useremail",
    "graphid", "graphuuid", "groupid",
)  # fmt: skip
TIMES = ("createdat", "created", "timestamp", "date", "time", "datetime", "validat", "updatedat")
IDS = ("id", "uuid", "memoryid", "key")
RETIRED = ("expiredat", "invalidat")
# How tables and other languages write that there is no value.
_NOTHING = frozenset(("", "none", "null", "nan", "nat", "n/a", "\\n"))


def by_plain_name(record: Mapping[Any, Any]) -> dict[str, Any]:
    return {plain_heading(str(key)): value for key, value in record.items()}


def first_of(fields: Mapping[str, Any], names: Iterable[str]) -> str:
    """The first of these fields that holds a name or a number, as text."""
    for value in (fields[name] for name in names if name in fields):
        value = value.get("id") if isinstance(value, dict) else value
        if not isinstance(value, (bool, list, dict)) and (text := str(value).strip()).lower() not in _NOTHING:
            return encodable(text)
    return ""


def time_in(fields: Mapping[str, Any]) -> datetime | None:
    """In UTC. No finding rests on a time, so one that is unreadable or ambiguous is left out."""
    with contextlib.suppress(ValueError, OverflowError):
        if written := first_of(fields, TIMES):
            return datetime(1970, 1, 1) + timedelta(seconds=unix_time(written))
    return None
