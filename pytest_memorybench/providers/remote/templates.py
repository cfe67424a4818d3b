"""Request templates. A value is inserted as data, once: what it holds is never read as a placeholder."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from pytest_memorybench.support.errors import UsageError

_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{(\w+)\}")
_DEEPEST = 32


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
