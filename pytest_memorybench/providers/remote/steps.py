"""The tables that configure `http` and `mcp`: checking their keys and placeholders, and filling them in.

A value is inserted as data, once: what it holds is never read as a placeholder.
"""

import json
import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import msgspec

from pytest_memorybench.providers.remote.replies import NonEmpty
from pytest_memorybench.providers.remote.splitting import Granularity
from pytest_memorybench.support.errors import UsageError, unknown_name

Step = Mapping[str, Any]
# A table's keys, each with the type of its value and that type in words.
Keys = Mapping[str, tuple[Any, str]]

TEXT, TABLE = (str, "text"), (dict, "a table")
_STATE, _SOME = str | bool | int, Annotated[list[Any], msgspec.Meta(min_length=1)]
_SOME_TEXT = (NonEmpty, "text that is not empty")
_BYTES = (Annotated[int, msgspec.Meta(ge=500)], "a whole number, 500 or more")
# The keys that say how one result is read. The table `memories` takes those that it lacks from `search`.
RESULT_KEYS: Keys = {"text": TEXT, "sources": TEXT, "ids": TEXT, "time": TEXT, "separator": _SOME_TEXT}
# The keys that say how a reply is read. Those that describe the request are the transport's.
_READING: Mapping[str, Keys] = {
    "create": {},
    "add": {"each": (Granularity, '"session" or "turn"'), "max_bytes": _BYTES, "id": TEXT},
    "ready": {"status": TEXT, "done": (_STATE | _SOME, "one value or more"), "failed": (_STATE | list, "values")},
    "search": {"results": TEXT, **RESULT_KEYS},
    "context": {"results": TEXT, **RESULT_KEYS},
    "chat": {"text": TEXT, "calls": TEXT, "call_name": TEXT, "call_arguments": TEXT, "saw": TEXT},
    "memories": {"results": TEXT, "next": TEXT, **RESULT_KEYS},
    "delete": {},
    "namespaces": {"results": TEXT, "next": TEXT},
    "version": {"text": TEXT},
    "forget": {},
}
_OF_WRITE = {"namespace", "session_id", "time", "timestamp", "text", "turns", "messages"}
_OF_TURN = {"turn_id", "speaker", "role", "turn_text"}
PAGING = {"cursor", "offset", "page"}
_PLACEHOLDERS = {
    "create": {"namespace"},
    "add": _OF_WRITE,
    "ready": {"namespace", "id"},
    "search": {"namespace", "query", "k", "time", "timestamp"},
    "context": {"namespace", "query", "time", "timestamp"},
    "chat": {"namespace", "thread", "message", "time", "timestamp"},
    "memories": {"namespace", *PAGING},
    "delete": {"namespace"},
    "namespaces": {"cursor"},
    "version": set(),
    "forget": {"namespace", "turn_id", "id"},
}
STEPS = tuple(_READING)
_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{(\w+)\}")
_DEEPEST = 32


class Tables(msgspec.Struct, kw_only=True):
    """The options that `http` and `mcp` share."""

    url: str | None = None
    key_env: str | None = None
    headers: dict[str, str] | None = None
    create: Step | None = None
    add: Step | None = None
    ready: Step | None = None
    search: Step | None = None
    memories: Step | None = None
    delete: Step | None = None
    namespaces: Step | None = None
    forget: Step | None = None
    concurrent_searches: int = 1

    def steps(self, provider: str) -> dict[str, Step]:
        check_concurrency(provider, self.concurrent_searches)
        given = {name: step for name in STEPS if (step := getattr(self, name, None)) is not None}
        return {name: require(step, TABLE, f"`{name}` of {provider}") for name, step in given.items()}


def require(value: Any, kind: tuple[Any, str], where: str) -> Any:
    """The value of a setting, if it has this type. The error never quotes it, since it may be a key."""
    try:
        return msgspec.convert(value, kind[0])
    except msgspec.ValidationError:
        raise UsageError(f"{where} must be {kind[1]}.") from None


def check_concurrency(provider: str, searches: Any) -> None:
    kind = Annotated[int, msgspec.Meta(ge=1, le=64)], "a whole number from 1 to 64"
    require(searches, kind, f"`concurrent_searches` of {provider}")


def used_by(step: Step, request_keys: Keys) -> set[str]:
    return placeholders([step.get(key) for key in request_keys], "A request")


def check_steps(provider: str, steps: Mapping[str, Step], request_keys: Keys, isolated: set[str]) -> None:
    """`isolated` names the steps that are kept to one history by other means than `{namespace}` in their request."""
    for name, step in steps.items():
        where = f"the table `{name}` of {provider}"
        keys = {**request_keys, **_READING[name]}
        for key, value in step.items():
            if key not in keys:
                raise unknown_name(f"key in {where}:", key, keys)
            require(value, keys[key], f"`{key}` in {where}")
        used = {p for key in request_keys for p in placeholders(step.get(key), f"`{key}` in {where}")}
        of_turn = _OF_TURN if step.get("each") == "turn" else set()
        for placeholder in sorted(used - _PLACEHOLDERS[name] - of_turn):
            if name == "add" and placeholder in _OF_TURN:
                raise UsageError(f'{{{placeholder}}} in {where} needs each = "turn".')
            raise unknown_name(f"placeholder in {where}:", placeholder, _PLACEHOLDERS[name] | of_turn)
        of_one_history = name in ("add", "search", "context", "chat", "memories", "delete", "forget")
        if of_one_history and not used & {"namespace", "id"} and name not in isolated:
            raise UsageError(f"The request in {where} must use {{namespace}}, or it would reach other memories.")
        _check_needs(where, name, steps, used)


def _check_needs(where: str, name: str, steps: Mapping[str, Step], used: set[str]) -> None:
    """Refuse settings that would run, but give a wrong score."""
    step, add = steps[name], steps.get("add", {})
    if name == "add" and not used & {"text", "turns", "messages", "turn_text"}:
        raise UsageError(
            f"The request in {where} sends nothing that was said. Use {{text}}, {{turns}} or {{messages}}."
        )
    if name == "search" and "query" not in used:
        raise UsageError(f"The request in {where} must use {{query}}.")
    if name == "chat" and "message" not in used:
        raise UsageError(f"The request in {where} must use {{message}}.")
    if name == "forget" and not add:
        raise UsageError(f"{where.capitalize()} needs a table `add`, since `chat` is not sent the ids of turns.")
    if ("id" in used or "ids" in step) and "id" not in add:
        raise UsageError(f"{where.capitalize()} uses a write's id, so the table `add` must say where it is: id = ...")
    if name == "forget" and not used & {"turn_id", "id"}:
        raise UsageError(f"The request in {where} must use {{turn_id}} or {{id}}.")
    if ("ids" in step or (name == "forget" and "id" in used)) and add.get("each") != "turn":
        raise UsageError(f'{where.capitalize()} tells turns by the ids of writes, so `add` needs each = "turn".')
    if ("cursor" in used) != ("next" in step) and not ("next" in step and used & PAGING):
        raise UsageError(f"{where.capitalize()} needs both {{cursor}} and `next`, or neither.")


def placeholders(template: Any, where: str, depth: int = 0) -> set[str]:
    """The names that a template uses. Raises `UsageError` for one that JSON cannot hold."""
    if depth > _DEEPEST:
        raise UsageError(f"{where} is nested more than {_DEEPEST} levels deep.")
    if isinstance(template, str):
        return set(filter(None, _PLACEHOLDER.findall(template)))
    if isinstance(template, (Mapping, list)):
        parts = template.values() if isinstance(template, Mapping) else template
        return {name for part in parts for name in placeholders(part, where, depth + 1)}
    try:
        json.dumps(template, allow_nan=False)
    except (TypeError, ValueError):
        raise UsageError(f"{where} holds {template}, which JSON has no form for. Put it in quotes.") from None
    return set()


def fill(template: Any, values: Mapping[str, Any]) -> Any:
    """A string that is one placeholder takes its value's type. A key whose value is None is left out."""
    if isinstance(template, str):
        whole = _PLACEHOLDER.fullmatch(template)
        return values[whole[1]] if whole and whole[1] else fill_text(template, values)
    if isinstance(template, Mapping):
        filled = {key: fill(part, values) for key, part in template.items()}
        return {key: part for key, part in filled.items() if part is not None}
    if isinstance(template, list):
        return [fill(part, values) for part in template]
    return template


def fill_text(template: str, values: Mapping[str, Any], escape: Callable[[str], str] = str) -> str:
    def value(found: re.Match[str]) -> str:
        return escape(as_text(values[found[1]])) if found[1] else found[0][0]

    return _PLACEHOLDER.sub(value, template)


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
