"""All that a provider is given, and all that it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any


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


@dataclass(frozen=True)
class ToolCall:
    """One call that an agent's model made to a tool."""

    name: str
    arguments: Mapping[str, Any]


class NotTold(tuple[Any, ...]):
    """An empty default, which can be told from an empty value that was given."""


@dataclass(frozen=True)
class Reply:
    """What `chat` may return in place of a text: also the model's tool `calls`, and all that it `saw`."""

    text: str
    calls: Sequence[ToolCall] = ()
    saw: Sequence[Memory | str] = NotTold()
