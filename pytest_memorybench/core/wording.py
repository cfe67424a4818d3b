"""Counting and listing things in a sentence."""

from collections.abc import Iterable

MOST_NAMED = 10


def count(number: int, thing: str = "question") -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def listed(names: Iterable[str], separator: str = ", ", most: int = MOST_NAMED) -> str:
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return separator.join(names[:most]) + rest
