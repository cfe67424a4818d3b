"""A turn with its time, and how turns are shown to a model."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from pytest_memorybench.core.provider import spoken
from pytest_memorybench.core.types import Session, Turn


@dataclass(frozen=True)
class DatedTurn:
    turn: Turn
    time: datetime | None

    @property
    def text(self) -> str:
        return spoken(self.turn)


def messages_of(session: Session) -> list[DatedTurn]:
    return [DatedTurn(turn, session.time) for turn in session.turns]


def ids_of(messages: Iterable[DatedTurn]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(message.turn.id for message in messages))


def without(turn_id: str, messages: Iterable[DatedTurn]) -> list[DatedTurn]:
    return [message for message in messages if message.turn.id != turn_id]


def transcript(messages: Iterable[DatedTurn]) -> str:
    return "\n".join(message.text for message in messages)


def in_batches(messages: Sequence[DatedTurn], size: int) -> list[list[DatedTurn]]:
    return [list(messages[start : start + size]) for start in range(0, len(messages), size)]


def quoted(text: str) -> str:
    """One line in quotes, so that no text can pass for a heading or for another item of a prompt."""
    escaped = json.dumps(text, ensure_ascii=False)
    return escaped.replace("\u2028", " ").replace("\u2029", " ").replace("\x85", " ")


def numbered(texts: Iterable[str]) -> str:
    return "\n".join(f"{number}. {quoted(text)}" for number, text in enumerate(texts, 1)) or "(none)"


def dialogue(messages: Sequence[DatedTurn]) -> str:
    """Numbered messages, under a date wherever it changes."""
    lines = []
    for index, message in enumerate(messages):
        if message.time and (index == 0 or message.time != messages[index - 1].time):
            lines.append(f"[{message.time:%Y-%m-%d %H:%M, %A}]")
        lines.append(f"{index + 1}. {quoted(message.text)}")
    return "\n".join(lines) or "(none)"


def plain(text: str) -> str:
    """Normalise case, spaces and outer punctuation, for comparing texts."""
    return " ".join(text.casefold().split()).strip(".!\"' ")


def seconds_between(earlier: datetime | None, later: datetime | None) -> float:
    """Elapsed seconds: never negative, and 0 if either time is missing."""
    if earlier is None or later is None:
        return 0.0
    if earlier.tzinfo is None or later.tzinfo is None:
        earlier, later = earlier.replace(tzinfo=None), later.replace(tzinfo=None)
    return max(0.0, (later - earlier).total_seconds())
