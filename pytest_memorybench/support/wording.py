"""Counting and listing things in a sentence."""

from collections.abc import Iterable

MOST_NAMED = 10


def count(number: int, thing: str = "question") -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def listed(names: Iterable[str], separator: str = ", ", most: int = MOST_NAMED) -> str:
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return separator.join(names[:most]) + rest


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:,.1f} s"
    return f"{seconds * 1000:.0f} ms" if seconds >= 0.1 else f"{seconds * 1000:.3g} ms"
