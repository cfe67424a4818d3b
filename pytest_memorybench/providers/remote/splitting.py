"""Turning a session into writes that a service accepts. What is too long is split, never cut."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pytest_memorybench.core.types import Memory, Session, Turn

Granularity = Literal["turn", "session"]

_STAMP = re.compile(r"^\[(\d{4}-\d\d-\d\d \d\d:\d\d)\] ", re.MULTILINE)
_LONGEST_SPEAKER = 100


@dataclass(frozen=True)
class Write:
    """Turns, or a part of one, for one request."""

    turns: tuple[Turn, ...]
    time: datetime | None
    # None for a write of a session: what is extracted from it cannot be credited to each of its turns.
    turn_id: str | None

    def line(self, turn: Turn) -> str:
        return _stamp(self.time) + _said(turn)

    @property
    def text(self) -> str:
        """With the date, since a service's model may not see the date that is passed beside the text."""
        return "\n".join(map(self.line, self.turns))

    @property
    def undated_text(self) -> str:
        return "\n".join(map(_said, self.turns))

    @property
    def metadata(self) -> dict[str, str]:
        known = {"turn_id": self.turn_id, "session_time": self.time.isoformat() if self.time else None}
        return {name: value for name, value in known.items() if value is not None}


def writes(session: Session, granularity: Granularity, limit: int) -> Iterator[Write]:
    """Each write's `text` has at most `limit` bytes of UTF-8, which bounds characters and tokens in any script."""
    batch: list[Turn] = []
    used = 0
    for turn in session.turns:
        frame = _size(_stamp(session.time) + _said(Turn(turn.id, turn.speaker, turn.role, ""))) + 1
        for text in split_text(turn.text, limit - frame):
            part, size = Turn(turn.id, turn.speaker, turn.role, text), frame + _size(text)
            if granularity == "turn":
                yield Write((part,), session.time, turn.id)
                continue
            if used + size > limit:
                yield Write(tuple(batch), session.time, None)
                batch, used = [], 0
            batch.append(part)
            used += size
    if batch:
        yield Write(tuple(batch), session.time, None)


def split_text(text: str, limit: int) -> list[str]:
    """Parts of at most `limit` bytes that join to `text`, broken after a line, a sentence or a word if one is near."""
    parts: list[str] = []
    start = 0
    while True:
        window = text[start : start + limit]
        while (excess := _size(window) - limit) > 0:
            window = window[: -max(1, excess // 4)]
        if start + len(window) == len(text):
            return [*parts, window]
        breaks = ((window.rfind(mark, len(window) // 2), mark) for mark in ("\n", ". ", "。", " "))
        end = next((at + len(mark) for at, mark in breaks if at >= 0), len(window))
        parts.append(window[:end])
        start += end


def recalled(text: str, sources: tuple[str, ...] = (), time: datetime | None = None) -> Memory:
    """A search result as a Memory, with the date prefix of `Write.text` moved from its text to its time.

    Left in, its year alone would pass for the answer to a question about a date.
    """
    stamps = set(_STAMP.findall(text))
    if len(stamps) != 1 or not _STAMP.match(text):
        return Memory(text, sources, time)
    try:
        stamped = datetime.fromisoformat(stamps.pop())
    except ValueError:
        return Memory(text, sources, time)
    return Memory(_STAMP.sub("", text), sources, time or stamped)


def _stamp(time: datetime | None) -> str:
    return f"[{time.isoformat(' ')[:16]}] " if time else ""


def _said(turn: Turn) -> str:
    return f"{turn.speaker[:_LONGEST_SPEAKER]}: {turn.text}"


def _size(text: str) -> int:
    return len(text.encode("utf-8", "surrogatepass"))
