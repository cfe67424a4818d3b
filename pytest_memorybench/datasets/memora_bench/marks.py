"""From Memora's marks to evidence. The marks are read here alone, and none of them is ingested."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pytest_memorybench.core.types import Turn
from pytest_memorybench.datasets.fields import Field


class Marks(NamedTuple):
    """What the generator recorded about one session."""

    # The turns that carry its operation.
    turns: list[Turn]
    # The values that it adds or updates, in lower case, each with the turns that state it.
    stated: dict[str, list[Turn]]


def marks_of(session: Field, marked: list[Turn]) -> Marks:
    details = session["operation_details"].value
    if session["operation"].value not in ("add", "update") or not isinstance(details, dict):
        return Marks(marked, {})
    # A document is recorded whole at each change, so only the values that a turn spells out were said in it.
    document = _values(details.get("content_data"))
    stated = {value: [turn for turn in marked if value in turn.text.casefold()] for value in document}
    return Marks(marked, stated | dict.fromkeys(_values(details.get("item")), marked))


def evidence_sessions(item: Field) -> list[int]:
    """The shape of `memory_evidence` varies, and names sessions at any depth."""
    leaves = _leaves(item["memory_evidence"].value)
    return sorted({value for key, value in leaves if key in ("session_id", "session_history") and type(value) is int})


def stale_turns(item: Field, marks: Mapping[int, Marks]) -> tuple[str, ...]:
    """The turns that stated a value which was withdrawn later.

    A forgotten item names the session that withdraws it. That one is right to retrieve, so earlier ones are searched.
    """
    forgetting = item["forgetting_evidence"]
    current, still_true = evidence_sessions(item), _values(item["memory_evidence"].value)
    stale = []
    for forgotten in [] if forgetting.absent else forgetting["forgotten_items"].optional_list():
        if forgotten["session_id"].absent:
            continue
        withdrawn, values = forgotten["session_id"].integer(), _values(forgotten["value"].value) - still_true
        for number, session in marks.items():
            if number < withdrawn and number not in current:
                stale += [turn.id for value in sorted(values) for turn in session.stated.get(value, ())]
    return tuple(dict.fromkeys(stale))


def _values(data: Any) -> set[str]:
    return {str(value).casefold() for _, value in _leaves(data) if type(value) in (str, int, float) and value != ""}


def _leaves(data: Any) -> Iterator[tuple[str, Any]]:
    """Each plain value, with the nearest key above it."""
    pending = [("", data)]
    while pending:
        key, value = pending.pop()
        if isinstance(value, dict):
            pending += value.items()
        elif isinstance(value, list):
            pending += [(key, item) for item in value]
        else:
            yield key, value
