"""Examining an export, one user at a time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil, inf

from msgspec.structs import replace

from pytest_memorybench.core.types import Memory, Session
from pytest_memorybench.scoring.store.examining import examine
from pytest_memorybench.scoring.store.listing import Flaw, Held, Listing, listing_of
from pytest_memorybench.scoring.store.prose import why_not_prose
from pytest_memorybench.scoring.tracing import Tracer
from pytest_memorybench.store_audit.exported import Export, Exported
from pytest_memorybench.store_audit.users import Logs
from pytest_memorybench.support.credentials import masked
from pytest_memorybench.support.grouping import grouped
from pytest_memorybench.support.secrets import known_secrets
from pytest_memorybench.support.text import one_line

NO_USER = "(no user)"
# The page has every memory with a finding, and about this many of the others.
_MOST_SOUND_SHOWN = 10_000
# A field's value of fewer words, such as a number or an address, is not expected to be prose.
_SENTENCE_WORDS = 4


@dataclass
class Audit:
    """What was found in an export. No name or text in it holds a secret."""

    memories: int
    # By user. Each has all its memories with a finding, and those that they repeat.
    stores: dict[str, Listing] = field(default_factory=dict)
    without_logs: list[str] = field(default_factory=list)
    # By index, the store's own id of each memory with a finding.
    ids: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def audit_export(export: Export, logs: Logs) -> Audit:
    memories = export.memories
    audit, passed_over, names = Audit(len(memories)), _passed_over(memories), Counter[str]()
    by_user, older = grouped(range(len(memories)), lambda index: memories[index].user), 0
    known = known_secrets()
    for user, indexes in by_user.items():
        sessions = logs.sessions_of(user, only_user=len(by_user) == 1)
        tracer = Tracer(sessions) if sessions else None
        store = _examined(memories, [index for index in indexes if index not in passed_over], tracer)
        older += _older_than(sessions, store)
        for held in store:
            if held.flaws and (own_id := memories[held.index].id):
                audit.ids[held.index] = own_id = one_line(masked(own_id, known))
                if export.has_places:
                    held.flaws = tuple(replace(flaw, reason=f"{flaw.reason} ({own_id})") for flaw in held.flaws)
        name = one_line(masked(user, known), 200) or NO_USER
        names[name] += 1
        name = name if names[name] == 1 else f"{name} ({names[name]})"
        shown = _shown(store, ceil(_MOST_SOUND_SHOWN * len(indexes) / len(memories)))
        audit.stores[name] = replace(listing_of(shown, tracer, inf), total=len(indexes))
        if tracer is None:
            audit.without_logs.append(name)
    counted = {
        **Counter(passed_over.values()),
        "Expired or invalidated, so never counted as duplicates": sum(memory.retired for memory in memories),
        "Unsupported, but older than their user's logs, which may be incomplete": older,
    }
    audit.notes = [*export.notes, *(f"{what}: {number:,}." for what, number in counted.items() if number)]
    return audit


def _passed_over(memories: Sequence[Exported]) -> dict[int, str]:
    """By index, why a record is not examined."""
    reasons, first = {}, dict[tuple[str, str, str], int]()
    for index, memory in enumerate(memories):
        if not memory.text:
            reasons[index] = "Records without text"
        elif memory.id and first.setdefault((memory.user, memory.id, memory.text), index) != index:
            reasons[index] = "Exported twice under one id, so examined once"
    return reasons


def _examined(memories: Sequence[Exported], indexes: Sequence[int], tracer: Tracer | None) -> list[Held]:
    """One user's memories. The retired ones are examined apart, since it is right that a successor resembles one."""
    store = []
    for part in grouped(indexes, lambda index: memories[index].retired).values():
        store += examine([Memory(memories[n].text, time=memories[n].time) for n in part], tracer, indexes=part)
    for held in store:
        held.flaws = tuple(flaw for flaw in held.flaws if _holds(flaw, memories[held.index], tracer))
    return sorted(store, key=lambda held: held.index)


def _holds(flaw: Flaw, memory: Exported, tracer: Tracer | None) -> bool:
    """False for a flaw that comes only from the form in which the store keeps this memory."""
    if flaw.kind == "duplicate":
        return not memory.retired
    if memory.values and flaw.kind == "not-prose":
        return any(why_not_prose(value) for value in memory.values if len(value.split()) >= _SENTENCE_WORDS)
    if memory.values and flaw.kind == "unsupported":
        # Nobody says the names of the fields.
        return examine([Memory(" ".join(memory.values), time=memory.time)], tracer)[0].has("unsupported")
    return True


def _older_than(sessions: Sequence[Session], store: Sequence[Held]) -> int:
    """How many unsupported memories date from a day before the first session."""
    start = min((session.time.date() for session in sessions if session.time), default=None)
    return sum(bool(start and held.time and held.time.date() < start) for held in store if held.has("unsupported"))


def _shown(store: Sequence[Held], most_sound: int) -> list[Held]:
    needed = {index for held in store for flaw in held.flaws for index in (held.index, flaw.repeats)}
    sound = [held for held in store if held.index not in needed]
    return [*(held for held in store if held.index in needed), *sound[:most_sound]]
