"""The quality of an AI agent's memory, as a test. Each name is imported when it is first used."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pytest_memorybench.api import compare, open_run, run
    from pytest_memorybench.core.errors import Unavailable
    from pytest_memorybench.core.provider import Provider
    from pytest_memorybench.core.types import Memory, Query, Reply, Session, ToolCall, Turn
    from pytest_memorybench.support.errors import UsageError

from pytest_memorybench.support.version import VERSION as __version__  # noqa: F401

__all__ = [
    "Memory",
    "Provider",
    "Query",
    "Reply",
    "Session",
    "ToolCall",
    "Turn",
    "Unavailable",
    "UsageError",
    "compare",
    "open_run",
    "run",
]
_HOMES = {
    **dict.fromkeys(("Memory", "Query", "Reply", "Session", "ToolCall", "Turn"), "core.types"),
    **dict.fromkeys(("compare", "open_run", "run"), "api"),
    "Provider": "core.provider",
    "Unavailable": "core.errors",
    "UsageError": "support.errors",
}

if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
