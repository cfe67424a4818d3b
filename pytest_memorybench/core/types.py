"""All that a provider is given, and all that it gives back."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Turn:
    """One message. `role` is "user" or "assistant"; an image's caption is part of `text`."""

    id: str
    speaker: str
    role: str
    text: str


@dataclass(frozen=True)
class Session:
    """One sitting of a conversation. `time` is None where the dataset has no dates."""

    id: str
    time: datetime | None
    turns: tuple[Turn, ...]


@dataclass(frozen=True)
class Query:
    """A question, and when it is asked."""

    text: str
    time: datetime | None


@dataclass(frozen=True)
class Memory:
    """One search result. It is scored by what `text` says; `sources`, turn or session ids, are only a hint."""

    text: str
    sources: tuple[str, ...] = ()
    time: datetime | None = None
