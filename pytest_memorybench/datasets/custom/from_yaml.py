"""YAML, built from the parser's events: no tag runs code, and `no`, `1.10` and dates stay the text that was typed."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from pytest_memorybench.datasets.custom.findings import Findings, quoted
from pytest_memorybench.datasets.custom.records import KeyValues
from pytest_memorybench.datasets.reading import MAX_DEPTH

# Aliases may make the content this many times as long as the file.
MAX_GROWTH = 10
_NULLS = ("", "~", "null", "Null", "NULL")
_PLAIN_TAG = re.compile(r"!|tag:yaml\.org,2002:(str|int|float|bool|null|timestamp|seq|map)")
_QUOTE_IT = "Put the text in quotes."


def parse_yaml(text: str, findings: Findings) -> list[Any]:
    """Every document."""
    try:
        return _Builder(text, findings).documents()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        fix = "Indent with spaces, and put quotes around text that holds a colon or starts with a symbol."
        raise findings.fatal(place, f"this is not valid YAML ({error.problem}). {fix}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise findings.fatal("", f"this is not valid YAML ({' '.join(str(error).split())}).") from None


class _Builder:
    def __init__(self, text: str, findings: Findings) -> None:
        self._findings, self._limit = findings, MAX_GROWTH * len(text)
        self._lines = re.split("[\n\x85\u2028\u2029]", text)
        self._events: Iterator[Any] = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = 0

    def documents(self) -> list[Any]:
        return [self._value(event, 0) for event in self._events if isinstance(event, yaml.NodeEvent)]

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if depth > MAX_DEPTH:
            raise self._findings.fatal(_place(event), f"this is nested more than {MAX_DEPTH} levels deep.")
        if event.tag and not _PLAIN_TAG.fullmatch(event.tag):
            raise self._findings.fatal(_place(event), f"the tag {quoted(event.tag)} is not read. {_QUOTE_IT}")
        before = self._size
        self._size += 1
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._members()]
        else:
            value = self._mapping(event, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - before
        return value

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise self._findings.fatal(_place(event), f"no earlier anchor is named {quoted(event.anchor)}. {_QUOTE_IT}")
        value, size = self._anchors[event.anchor]
        self._size += size
        if self._size > self._limit:
            cause = f"aliases make the content over {MAX_GROWTH} times as long as the file, the limit. Write it out."
            raise self._findings.fatal(_place(event), cause)
        return value

    def _scalar(self, event: Any) -> str | None:
        text: str = event.value
        self._size += len(text)
        if event.style or event.tag:
            return text
        if text and re.match(r" +#\d", self._after(event)):
            self._findings.problem(_place(event), f"YAML drops what follows {quoted(text)} as a comment. {_QUOTE_IT}")
        return None if text in _NULLS else text

    def _mapping(self, start: Any, depth: int) -> KeyValues:
        items: list[tuple[str, Any]] = []
        merged: list[tuple[str, Any]] = []
        for event in self._members():
            key, value = self._value(event, depth), self._value(next(self._events), depth)
            if not isinstance(key, str):
                self._findings.problem(_place(event), f"a field's name must be text. {_QUOTE_IT}")
            elif key == "<<":
                bases = value if isinstance(value, list) else [value]
                merged += [item for base in bases if isinstance(base, KeyValues) for item in base.items]
            elif start.flow_style and value is None and not self._after(event).lstrip().startswith(":"):
                self._findings.problem(_place(event), f"a comma cuts {quoted(key)} off the text before it. {_QUOTE_IT}")
            else:
                items.append((key, value))
        own = {key for key, _ in items}
        inherited = [item for item in dict(reversed(merged)).items() if item[0] not in own]
        return KeyValues(items + inherited, start.start_mark.line + 1)

    def _members(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _after(self, event: Any) -> str:
        end = event.end_mark
        return self._lines[end.line][end.column : end.column + 40] if end.line < len(self._lines) else ""


def _place(event: Any) -> str:
    return f"line {event.start_mark.line + 1}"
