"""Reading a model's replies. They are lines and bars, not JSON, which small models seldom close."""

import contextlib
import re
from collections.abc import Sequence
from typing import TypeVar

from pytest_memorybench.methods.shared import dates
from pytest_memorybench.models.base import UnusableReply

T = TypeVar("T")

_BULLET = re.compile(r"^\s*[-*•]\s+")
_RANGE = re.compile(r"(?<!\d)(\d{1,6})(?:\s*[-–]\s*(\d{1,6}))?(?!\d)")
_ONLY_NUMBERS = re.compile(r"[\d\s,;.#()\[\]–-]+")
_LONGEST_PHRASE = 8


def is_none(reply: str) -> bool:
    return reply.strip(" \n\t.*`\"'").casefold() in ("none", "-", "")


def prose(reply: str) -> str:
    if is_none(reply) or not any(character.isalpha() for character in reply):
        raise UnusableReply("expected some words")
    return " ".join(reply.split())


def yes_or_no(reply: str) -> bool:
    found = re.match(r"\W*(yes|no)\b", reply, re.IGNORECASE)
    if found is None:
        raise UnusableReply("expected YES or NO")
    return found[1].lower() == "yes"


def phrases(reply: str) -> list[str]:
    """Short phrases between commas, semicolons or line ends; none for NONE."""
    if is_none(reply):
        return []
    found = [_BULLET.sub("", part).strip(" .\"'`*") for part in re.split(r"[,;\n]", reply)]
    if not any(found) or any(len(phrase.split()) > _LONGEST_PHRASE for phrase in found):
        raise UnusableReply("expected short phrases between commas")
    return list(dict.fromkeys(filter(None, found)))


def period(text: str) -> dates.DateRange | None:
    if is_none(text):
        return None
    with contextlib.suppress(ValueError):
        if found := dates.from_iso(text.strip(" .")):
            return found
    raise UnusableReply("expected a real date as YYYY-MM-DD, YYYY-MM or YYYY, or NONE")


def positions(text: str, count: int) -> list[int]:
    """From "1-3, 5" to [0, 1, 2, 4]. Numbers outside 1 to `count` are ignored."""
    ranges = (range(max(int(low), 1) - 1, min(int(high or low), count)) for low, high in _RANGE.findall(text))
    return list(dict.fromkeys(position for found in ranges for position in found))


def chosen(text: str, items: Sequence[T]) -> list[T]:
    """The items whose numbers are listed; none for NONE."""
    if not is_none(text) and not _ONLY_NUMBERS.fullmatch(text):
        raise UnusableReply("expected numbers or NONE")
    return [items[position] for position in positions(text, len(items))]


def one_of(text: str, items: Sequence[T]) -> T | None:
    found = chosen(text, items)
    if len(found) != 1 and not is_none(text):
        raise UnusableReply(f"expected one number from 1 to {len(items)}, or NONE")
    return found[0] if found else None


def rows(reply: str, columns: int) -> list[list[str]]:
    """The lines with cells between bars; none for NONE. The last cell takes any further bars."""
    if is_none(reply):
        return []
    lines = [_BULLET.sub("", line).strip().strip("|") for line in reply.splitlines() if "|" in line]
    found = [[cell.strip() for cell in line.split("|", columns - 1)] for line in lines]
    if not found or any(len(row) < columns or not all(row) for row in found):
        raise UnusableReply(f"expected lines of {columns} cells between bars, or NONE")
    return found


def cited_rows(reply: str, columns: int, items: Sequence[T]) -> list[tuple[list[T], list[str]]]:
    """Rows whose first cell numbers the items that they rest on. A row without a source is no use."""
    found = [(chosen(row[0], items), row[1:]) for row in rows(reply, columns)]
    if not all(cited for cited, _ in found):
        raise UnusableReply(f"expected each line to start with numbers from 1 to {len(items)}")
    return found


def labelled(reply: str, *labels: str) -> list[str]:
    """The values of `Label: value` for these labels, each reaching to the next label."""
    parts = re.split(rf"(?im)^[\s*#-]{{0,8}}({'|'.join(labels)})\**:\**", reply)
    found = {label.lower(): " ".join(value.split()) for label, value in zip(parts[1::2], parts[2::2], strict=True)}
    if not all(found.get(label.lower()) for label in labels):
        raise UnusableReply(f"expected a line for each of: {', '.join(labels)}")
    return [found[label.lower()] for label in labels]


def partition(reply: str, items: Sequence[T]) -> list[tuple[str, list[T]]]:
    """Topics with their items, each item once: the first claim wins, and one left out follows its predecessor."""
    claims = cited_rows(reply, 2, range(len(items)))
    if not claims:
        raise UnusableReply("expected at least one group")
    owners: dict[int, int] = {}
    for group, (claimed, _) in enumerate(claims):
        for position in claimed:
            owners.setdefault(position, group)
    groups: dict[int, list[T]] = {}
    owner = owners[min(owners)]
    for position, item in enumerate(items):
        owner = owners.get(position, owner)
        groups.setdefault(owner, []).append(item)
    return [(claims[group][1][0], members) for group, members in groups.items()]
