"""Checking a provider's options against its signature, so that a typo is found before any ingest."""

import inspect
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any, Literal

from pytest_memorybench.core.provider import Abilities
from pytest_memorybench.support.errors import UsageError, unknown_name
from pytest_memorybench.support.secrets import redact_data

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", type(None): "null"}
_BY_NAME = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def is_built_in(factory: object) -> bool:
    return str(getattr(factory, "__module__", "")).startswith("pytest_memorybench.")


def check_options(name: str, factory: Callable[..., object], options: Mapping[str, Any]) -> None:
    """Raise `UsageError` unless `factory(namespace, **options)` is a valid call."""
    # A built-in provider may declare its options as the fields of a class.
    table = getattr(factory, "Options", None) if is_built_in(factory) else None
    try:
        parameters = list(inspect.signature(table or factory).parameters.values())
    except (TypeError, ValueError):
        return
    if table is None:
        if not parameters or parameters[0].kind in (inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.VAR_KEYWORD):
            raise UsageError(f"The provider {name!r} must take the namespace first: def __init__(self, namespace).")
        parameters = parameters[1:]
    accepted = {parameter.name: parameter for parameter in parameters if parameter.kind in _BY_NAME}
    takes_any = any(parameter.kind is inspect.Parameter.VAR_KEYWORD for parameter in parameters)
    for key in options:
        if key not in accepted and not takes_any:
            raise unknown_name(f"option of the provider {name!r}:", key, accepted)
    for key, parameter in accepted.items():
        if parameter.default is parameter.empty and key not in options:
            raise UsageError(f"The provider {name!r} needs the option {key!r}. Pass --mb-option {key}=VALUE.")
    hints = _hints(table or (factory.__init__ if inspect.isclass(factory) else factory))
    for key, value in options.items():
        if key in hints and not _fits(value, hints[key]):
            shown = redact_data({key: value})[key]
            raise UsageError(f"The option {key!r} of {name!r} must be {_describe(hints[key])}, not {shown!r}.")


def check_members(name: str, factory: object) -> None:
    """Raise `UsageError` if a provider's class lacks a required method."""
    if not inspect.isclass(factory) or hasattr(factory, "__getattr__"):
        return
    can = Abilities.of(factory)
    if can.chat:
        return
    for method, has in (
        ("add(session)", hasattr(factory, "add")),
        ("search(query, k)", can.context or hasattr(factory, "search")),
    ):
        if not has:
            raise UsageError(
                f"The provider {name!r} has no method {method}. A store needs add and search, a history manager add "
                "and context(query), and an agent only chat(thread, message)."
            )


def _hints(annotated: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(annotated)
    except Exception:  # an annotation that only a type checker can resolve
        return {}


def _alternatives(hint: Any) -> tuple[Any, ...]:
    return typing.get_args(hint) if typing.get_origin(hint) in (typing.Union, types.UnionType) else (hint,)


def _fits(value: object, hint: Any) -> bool:
    def fits(kind: Any) -> bool:
        if typing.get_origin(kind) is Literal:
            return value in typing.get_args(kind)
        if not isinstance(kind, type) or kind not in _KINDS:
            return True
        return type(value) is kind or (kind is float and type(value) is int)

    return any(map(fits, _alternatives(hint)))


def _describe(hint: Any) -> str:
    return " or ".join(
        _KINDS.get(kind) or " or ".join(map(repr, typing.get_args(kind))) for kind in _alternatives(hint)
    )


def makes_agents(factory: Any, options: Mapping[str, Any]) -> bool:
    """Whether its instances will have `chat`, as far as that can be told without making one."""
    if is_built_in(factory) and hasattr(factory, "is_agent"):
        return bool(factory.is_agent(**options))
    made = factory if inspect.isclass(factory) else _hints(factory).get("return")
    return inspect.isclass(made) and Abilities.of(made).chat
