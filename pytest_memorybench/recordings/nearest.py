"""Saying how a request differs from the nearest recorded one, of which only hashes are kept."""

import base64
import difflib
import functools
import json
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from pytest_memorybench.recordings.files import Part, TapedReply
from pytest_memorybench.recordings.masking import digest
from pytest_memorybench.support.secrets import redact

# Of a longer list, only so many items at each end are parts of their own.
_ENDS = 6
_MOST_LINES = 2000
_MOST_NAMED = 3


def texts_of(request: Mapping[str, Any]) -> dict[str, str]:
    """A request's parts by name, each as text."""
    return {name: "\n".join(_leaves(value)) for name, value in _named(request)}


def parts_of(texts: Mapping[str, str]) -> list[Part]:
    return [_part(name, text) for name, text in texts.items()]


def difference(texts: Mapping[str, str], entries: Iterable[TapedReply], known: Mapping[str, Part]) -> str:
    """The end of a sentence that begins "It differs in". Of equally near entries the first is taken."""
    ours = {part.name: part for part in parts_of(texts)}
    recorded = ({known[h].name: known[h] for h in entry.parts.split() if h in known} for entry in entries)
    theirs = max(recorded, key=lambda parts: sum(_likeness(ours.get(name), part) for name, part in parts.items()))
    names = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
    said = [_change(name, texts.get(name), ours.get(name), theirs.get(name)) for name in names[:_MOST_NAMED]]
    more = [f"and {len(names) - _MOST_NAMED} more"] if len(names) > _MOST_NAMED else []
    return "; ".join(said + more) or "the shape of its JSON"


def _named(request: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in request.items():
        if name not in ("messages", "input", "tools") or not isinstance(value, list):
            yield name, value
            continue
        for place, item in enumerate(value):
            if place < _ENDS or place >= len(value) - _ENDS:
                yield f"{name}[{place}]", item
        if middle := value[_ENDS:-_ENDS]:
            yield f"{name}[{_ENDS}:{len(value) - _ENDS}]", json.dumps(middle)


def _leaves(value: Any, name: str = "") -> Iterator[str]:
    """Lines for a value. A message's content comes first, so that its lines keep their numbers."""
    if isinstance(value, dict) and value:
        for field in sorted(value, key=lambda field: field not in ("content", "text")):
            yield from _leaves(value[field], "" if field in ("content", "text") else f"{name}{field}: ")
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for item in value:
            yield from _leaves(item, name)
    else:
        yield name + (value if isinstance(value, str) else json.dumps(value))


@functools.lru_cache(maxsize=64)
def _part(name: str, text: str) -> Part:
    lines = text.split("\n")[:_MOST_LINES] if "\n" in text else []
    checks = (zlib.crc32(line.encode("utf-8", "replace")).to_bytes(4, "big") for line in lines)
    return Part(digest([name, text], 8), name, "".join(base64.b64encode(check)[:2].decode() for check in checks))


def _lines(part: Part) -> Sequence[str]:
    return [part.lines[start : start + 2] for start in range(0, len(part.lines), 2)]


def _likeness(ours: Part | None, theirs: Part) -> float:
    if ours is None or ours == theirs:
        return 1.0 if ours else -0.1
    mine, others = set(_lines(ours)), set(_lines(theirs))
    return len(mine & others) / (len(mine | others) + 1)


def _change(name: str, text: str | None, ours: Part | None, theirs: Part | None) -> str:
    if text is None or ours is None or theirs is None:
        return f"{name}, which is {'new' if ours else 'gone'}"
    lines = text.split("\n")
    if len(lines) == 1:
        return f"{name}, now {_quoted(text)}"
    edits = difflib.SequenceMatcher(None, _lines(theirs), _lines(ours), autojunk=False).get_opcodes()
    for kind, _, _, place, _ in edits:
        if kind == "delete":
            return f"{name}, which has lost a line after line {place}"
        if kind != "equal":
            return f"{name}, line {place + 1}, now {_quoted(lines[place])}"
    return name


def _quoted(text: str) -> str:
    shown = redact(text[:10_000])
    return repr(shown if len(shown) <= 160 else f"{shown[:100]}...{shown[-57:]}")
