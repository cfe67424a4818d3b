"""A turn with its time, and helpers for lists of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from pytest_memorybench.core.provider import spoken
from pytest_memorybench.core.types import Memory, Session, Turn


@dataclass(frozen=True)
class DatedTurn:
    turn: Turn
    time: datetime | None

    @property
    def text(self) -> str:
        return spoken(self.turn)

    @property
    def memory(self) -> Memory:
        return Memory(self.text, (self.turn.id,), self.time)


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
