"""The provider interface.

Built-in providers may have five more members, which are not public:

- the class method `preflight(**options)` raises `UsageError` for a wrong option value and `Unavailable` for a
  missing package or key, before any ingest and without heavy imports or network calls;
- the class method `is_agent(**options)` says whether its instances will have `chat`;
- `search_options` names the options that its `retune(**options)` takes;
- `free_to_repeat = True`, on the class, says that a second run costs nothing, though it is not `deterministic`;
- `details`, a mapping of the settings in effect, is recorded in the manifest;
- `counters`, a mapping of names to counts, is summed over the histories and shown in the summary. Where
  `fallbacks` exceeds a fifth of `model_steps`, the summary warns that the score says little.
"""

import importlib.util
import inspect
import re
import time
import uuid
from collections.abc import Awaitable, Iterable, Sequence
from dataclasses import dataclass, fields
from datetime import datetime, timezone
from typing import Protocol

from pytest_memorybench.core.errors import MissingExtra
from pytest_memorybench.core.types import Memory, Query, Session, Turn

# The users of the conformance check. Their names are related as real ones are: by prefix, case or an SQL wildcard.
USERS = ("user1", "guest", "user12", "User1", "us_r1", "u%r1")
# mb-<run id>-<attempt>, where a run id is the Unix time of its start in hex and a random part. A user comes last, so
# that a store which reads the name as a prefix or a pattern still matches only names of that attempt.
NAMESPACE = re.compile(
    r"mb-(?P<run>(?P<started>[0-9a-f]{8})[0-9a-f]{6})-[0-9a-f]{8}" + f"(?:-(?:{'|'.join(map(re.escape, USERS))}))?"
)
# How many arguments the methods with everyday names take.
_ARGUMENTS = {"memories": 0, "context": 1, "chat": 2}


class Provider(Protocol):
    """A memory system, made from a namespace. It needs no base class, and any method may be `async`.

    In place of `search`, a history manager has `context(query)`. An agent needs only `chat(thread, message)`.

    Optional members: `ready()`, `answer(query)`, `memories()`, `forget(turn_id)`, `usage()`, `close()`, `delete()`,
    `version`, `deterministic`, `concurrent_searches`, `concurrent_writes`, `shared_texts`, `retune(option, ...)`, and
    on the class `namespaces(**options)`.
    """

    def add(self, session: Session) -> Awaitable[None] | None:
        """Store one session. Sessions arrive oldest first."""

    def search(self, query: Query, k: int) -> Awaitable[Sequence[Memory | str]] | Sequence[Memory | str]:
        """Return at most `k` memories, best first."""


@dataclass(frozen=True)
class Abilities:
    """Which of the interface's methods a provider has. Each field is named after its method."""

    add: bool
    search: bool
    context: bool
    chat: bool
    ready: bool
    answer: bool
    memories: bool
    forget: bool
    usage: bool
    delete: bool
    close: bool

    @classmethod
    def of(cls, provider: object) -> "Abilities":
        """Those of an instance or of a class. None has none."""
        return cls(*(_has(provider, each.name) for each in fields(cls)))


def _has(provider: object, name: str) -> bool:
    """A method that cannot take the interface's arguments is one of the provider's own, with the same name."""
    method = getattr(provider, name, None)
    if not callable(method) or name not in _ARGUMENTS:
        return callable(method)
    takes_self = isinstance(provider, type) and inspect.isfunction(inspect.getattr_static(provider, name, None))
    try:
        inspect.signature(method).bind(*[None] * (_ARGUMENTS[name] + takes_self))
    except TypeError:
        return False
    except ValueError:  # it has no signature
        pass
    return True


def new_run_id() -> str:
    return f"{int(time.time()):08x}{uuid.uuid4().hex[:6]}"


def new_namespace(run_id: str) -> str:
    """A name for one attempt to ingest one history. It says nothing about that history."""
    return f"mb-{run_id}-{uuid.uuid4().hex[:8]}"


def require_extra(needed_by: str, extra: str, *modules: str) -> None:
    """Raise `MissingExtra` unless these top-level modules are installed. Nothing is imported."""
    if any(importlib.util.find_spec(module) is None for module in modules):
        raise MissingExtra(needed_by, extra)


def spoken(turn: Turn) -> str:
    """A turn as every built-in provider stores it."""
    return f"{turn.speaker}: {turn.text}"


def turn_memories(session: Session) -> list[Memory]:
    return [Memory(spoken(turn), (turn.id,), session.time) for turn in session.turns]


def oldest_first(memories: Iterable[Memory]) -> list[Memory]:
    """Sorted by time, with the undated last. Ties keep their order, and a time without a zone is read as UTC."""

    def moment(memory: Memory) -> datetime:
        time = memory.time or datetime.max
        return time.replace(tzinfo=time.tzinfo or timezone.utc)

    return sorted(memories, key=moment)


def session_memory(session: Session) -> Memory:
    return Memory("\n".join(map(spoken, session.turns)), (session.id,), session.time)
