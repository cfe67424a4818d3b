"""The tables that configure `http` and `mcp`: which keys and placeholders each may have, and their check."""

from collections.abc import Mapping
from typing import Any

from pytest_memorybench.core.errors import UsageError, unknown_name
from pytest_memorybench.providers.remote.templates import placeholders

Step = Mapping[str, Any]
# A table's keys, each with the types of its value.
Keys = Mapping[str, tuple[type, ...]]

_TEXT = (str,)
_STATES = (str, bool, int, list)
# The keys that say how a reply is read. Those that describe the request are the transport's.
_READING: Mapping[str, Keys] = {
    "create": {},
    "add": {"each": _TEXT, "max_bytes": (int,), "id": _TEXT},
    "ready": {"status": _TEXT, "done": _STATES, "failed": _STATES},
    "search": {"results": _TEXT, "text": _TEXT, "sources": _TEXT, "ids": _TEXT, "time": _TEXT, "separator": _TEXT},
    "delete": {},
    "namespaces": {"results": _TEXT, "next": _TEXT},
    "version": {"text": _TEXT},
}
_OF_WRITE = {"namespace", "session_id", "time", "timestamp", "text", "turns", "messages"}
_OF_TURN = {"turn_id", "speaker", "role", "turn_text"}
_PLACEHOLDERS = {
    "create": {"namespace"},
    "add": _OF_WRITE,
    "ready": {"namespace", "id"},
    "search": {"namespace", "query", "k", "time", "timestamp"},
    "delete": {"namespace"},
    "namespaces": {"cursor"},
    "version": set(),
}
STEPS = tuple(_READING)
_SMALLEST_WRITE = 500
_TOML_NAMES = {str: "text", bool: "true or false", int: "a whole number", list: "a list", dict: "a table"}


def given_steps(provider: str, options: Mapping[str, Any]) -> dict[str, Step]:
    steps = {name: options[name] for name in STEPS if options.get(name) is not None}
    for name, step in steps.items():
        if not isinstance(step, Mapping):
            raise UsageError(f"`{name}` of {provider} must be a table.")
    return steps


def used_by(step: Step, request_keys: Keys) -> set[str]:
    return placeholders([step.get(key) for key in request_keys], "A request")


def check_steps(provider: str, steps: Mapping[str, Step], request_keys: Keys, isolated: set[str]) -> None:
    """`isolated` names the steps that are kept to one history by other means than `{namespace}` in their request."""
    for name, step in steps.items():
        where = f"the table `{name}` of {provider}"
        _check_keys(where, step, {**request_keys, **_READING[name]})
        used = {p for key in request_keys for p in placeholders(step.get(key), f"`{key}` in {where}")}
        of_turn = _OF_TURN if step.get("each") == "turn" else set()
        for placeholder in sorted(used - _PLACEHOLDERS[name] - of_turn):
            if name == "add" and placeholder in _OF_TURN:
                raise UsageError(f'{{{placeholder}}} in {where} needs each = "turn".')
            raise unknown_name(f"placeholder in {where}:", placeholder, _PLACEHOLDERS[name] | of_turn)
        if name in ("add", "search", "delete") and "namespace" not in used and name not in isolated:
            raise UsageError(f"The request in {where} must use {{namespace}}, or it would reach other memories.")
        _check_needs(where, name, steps, used)


def _check_keys(where: str, step: Step, keys: Keys) -> None:
    for key, value in step.items():
        if key not in keys:
            raise unknown_name(f"key in {where}:", key, keys)
        if type(value) not in keys[key]:
            kinds = " or ".join(_TOML_NAMES[kind] for kind in keys[key])
            raise UsageError(f"`{key}` in {where} must be {kinds}.")
    if step.get("each", "turn") not in ("turn", "session"):
        raise unknown_name(f"value of `each` in {where}:", step["each"], ("turn", "session"))
    if step.get("max_bytes", _SMALLEST_WRITE) < _SMALLEST_WRITE:
        raise UsageError(f"`max_bytes` in {where} must be {_SMALLEST_WRITE} or more.")
    if step.get("separator") == "" or step.get("done") == []:
        raise UsageError(f"`{'separator' if 'separator' in step else 'done'}` in {where} is empty.")


def _check_needs(where: str, name: str, steps: Mapping[str, Step], used: set[str]) -> None:
    """Settings that would give a score, but a wrong one."""
    step, add = steps[name], steps["add"]
    if name == "add" and not used & {"text", "turns", "messages", "turn_text"}:
        raise UsageError(
            f"The request in {where} sends nothing that was said. Use {{text}}, {{turns}} or {{messages}}."
        )
    if name == "search" and "query" not in used:
        raise UsageError(f"The request in {where} must use {{query}}.")
    if ("id" in used or "ids" in step) and "id" not in add:
        raise UsageError(f"{where.capitalize()} uses a write's id, so the table `add` must say where it is: id = ...")
    if "ids" in step and add.get("each") != "turn":
        raise UsageError(f'`ids` in {where} needs each = "turn" in the table `add`.')
    if ("cursor" in used) != ("next" in step):
        raise UsageError(f"{where.capitalize()} needs both {{cursor}} and `next`, or neither.")
