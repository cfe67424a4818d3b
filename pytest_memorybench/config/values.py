"""Reading a setting's value, as text from the command line or typed from pyproject.toml.

Each reader raises `ValueError` with what it expected.
"""

import contextlib
import json
import math
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any


def text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("text that is not empty")
    return value.strip()


def path(value: object) -> Path:
    try:
        return Path(text(os.fspath(value) if isinstance(value, os.PathLike) else value)).expanduser()
    except RuntimeError:
        raise ValueError("a path, with ~ only for a user who exists") from None


def lost_or_run(value: object) -> str | Path:
    return "lost" if value == "lost" else path(value)


def switch(value: object) -> bool:
    if isinstance(value, bool):
        return value
    if value not in ("on", "off", "true", "false"):
        raise ValueError("true or false (or on or off)")
    return value in ("on", "true")


def whole(least: int, most: int = 10**9) -> Callable[[object], int]:
    def read(value: object) -> int:
        if not re.fullmatch(r"[0-9]{1,19}", str(value)) or not least <= int(str(value)) <= most:
            raise ValueError(f"a whole number from {least} to {most:,}")
        return int(str(value))

    return read


def number(value: object, expected: str = "a number") -> float:
    try:
        result = float(str(value))
    except ValueError:
        raise ValueError(expected) from None
    if not math.isfinite(result):
        raise ValueError(expected)
    return result


def amount(value: object) -> float:
    if number(value) < 0:
        raise ValueError("a number from 0")
    return number(value)


def positive(value: object) -> float:
    if not 0 < number(value) <= 10**6:
        raise ValueError("a number above 0, up to 1,000,000")
    return number(value)


def factor(value: object) -> float:
    expected = "a factor from 1, such as 1.5, or a growth such as 50%"
    percent = str(value).endswith("%")
    result = 1 + number(str(value)[:-1], expected) / 100 if percent else number(value, expected)
    if result < 1:
        raise ValueError(expected)
    return result


def names(value: object) -> tuple[str, ...]:
    """A list, text with commas, or a list of such texts."""
    entries = _entries(value)
    found = [name.strip() for entry in entries for name in text(entry).split(",") if name.strip()]
    if entries and not found:
        raise ValueError("one or more names")
    return tuple(dict.fromkeys(found))


def choices(*allowed: str) -> Callable[[object], frozenset[str]]:
    def read(value: object) -> frozenset[str]:
        if not set(names(value)) <= set(allowed):
            raise ValueError(f"a list from {', '.join(allowed)}")
        return frozenset(names(value))

    return read


def choice(*allowed: str) -> Callable[[object], str]:
    def read(value: object) -> str:
        if value not in allowed:
            raise ValueError(" or ".join(allowed))
        return str(value)

    return read


def json_or_text(value: str) -> Any:
    try:
        return json.loads(value, parse_constant=str)
    except (ValueError, RecursionError):
        return value


def pairs(value: object) -> dict[str, Any]:
    """A table, or a list of KEY=VALUE."""
    if isinstance(value, Mapping):
        return dict(value)
    split = [text(entry).partition("=") for entry in _entries(value)]
    if not all(key.strip() and equals for key, equals, _ in split):
        raise ValueError("KEY=VALUE")
    return {key.strip(): json_or_text(rest) for key, _, rest in split}


def thresholds(value: object) -> dict[str, float]:
    """One number, METRIC=number entries, or a table. The key "default" stands for every other metric."""
    expected = "a number from 0 to 1, or METRIC=number"
    if isinstance(value, Mapping):
        entries = dict(value)
    else:
        parts = [part for entry in _entries(value) for part in str(entry).split(",")]
        entries = {part.rpartition("=")[0].strip() or "default": part.rpartition("=")[2] for part in parts}
    result = {metric: number(entry, expected) for metric, entry in entries.items()}
    if not all(0 <= threshold <= 1 for threshold in result.values()):
        raise ValueError(expected)
    return result


def patterns(value: object) -> tuple[str, ...]:
    entries: Any = value if isinstance(value, (list, tuple)) else [value]
    for entry in entries:
        try:
            if not isinstance(entry, str) or re.fullmatch(entry, ""):
                raise ValueError("a regular expression that matches at least one character")
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"a regular expression ({error})") from None
    return tuple(entries)


def address(value: object) -> tuple[str, int]:
    found = re.fullmatch(r"(?:\[([0-9a-fA-F:]+)\]|([\w.-]{1,253})):([0-9]{1,5})", str(value).strip())
    if not found or not 1 <= int(found[3]) <= 65535:
        raise ValueError("HOST:PORT, such as 127.0.0.1:8700")
    return found[1] or found[2], int(found[3])


def shard(value: object) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", str(value))
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise ValueError("I/N with I from 1 to N, such as 2/4")
    return int(found[1]), int(found[2])


def sweeps(value: object) -> dict[str, tuple[str, ...]]:
    found: dict[str, tuple[str, ...]] = {}
    for entry in _entries(value):
        key, _, rest = text(entry).partition("=")
        arms = tuple(dict.fromkeys(arm.strip() for arm in _swept_values(rest)))
        if not key.strip() or len(arms) < 2 or not all(arms):
            raise ValueError("KEY=A,B with two or more different values")
        if found.setdefault(key.strip(), arms) != arms:
            raise ValueError("given once for each key, with all its values")
    return found


def _swept_values(listed: str) -> Iterator[str]:
    """Split at the commas, but not at those inside a JSON list or table."""
    while True:
        listed, end = listed.lstrip(), 0
        with contextlib.suppress(ValueError, RecursionError):
            end = json.JSONDecoder().raw_decode(listed)[1] if listed.startswith(("[", "{")) else 0
        tail, comma, rest = listed[end:].partition(",")
        yield listed[:end] + tail
        if not comma:
            return
        listed = rest


def _entries(value: object) -> list[object]:
    return list(value) if isinstance(value, list | tuple | set | frozenset) else [value]
