"""Checking what a provider's methods return."""

import json
import operator
from collections.abc import Mapping, Sequence
from datetime import datetime

from pytest_memorybench.core.errors import ProviderError
from pytest_memorybench.core.types import Memory, NotTold, Reply, ToolCall
from pytest_memorybench.models.thinking import without_thinking


def checked_reply(reply: object) -> Reply:
    """With only JSON's types in its calls, and memories in `saw`."""
    reply = Reply(reply) if isinstance(reply, str) else reply
    if not isinstance(reply, Reply):
        raise ProviderError(f"chat() must return the reply's text, or a Reply, not {type(reply).__name__}.")
    if not isinstance(reply.calls, list | tuple) or not all(isinstance(each, ToolCall) for each in reply.calls):
        raise ProviderError("Reply.calls must be a list of ToolCall(name, arguments).")
    saw = [reply.saw] if isinstance(reply.saw, str) else reply.saw
    return Reply(
        without_thinking(checked_text(reply.text, "Reply.text")),
        [ToolCall(checked_text(each.name, "ToolCall.name"), _arguments(each.arguments)) for each in reply.calls],
        saw if isinstance(saw, NotTold) else checked_memories(saw, "Reply.saw, from chat"),
    )


def _arguments(given: object) -> dict[str, object]:
    """The makers' SDKs give them as JSON text."""
    try:
        plain = json.loads(given if isinstance(given, str) else json.dumps(given, default=_as_json))
    except (TypeError, ValueError, RecursionError):
        plain = None
    if not isinstance(plain, dict):
        raise ProviderError(f"ToolCall.arguments must be a dict, not {type(given).__name__}.")
    return plain


def _as_json(value: object) -> object:
    return dict(value) if isinstance(value, Mapping) else str(value)


def checked_memories(results: object, method: str = "search", earlier: Sequence[Memory] = ()) -> list[Memory]:
    """`earlier` were checked before. A store that only grows is listed again and again, and starts with them."""
    if not isinstance(results, (list, tuple)):
        raise ProviderError(f"{method}() must return a list of Memory or str, not {type(results).__name__}.")
    known = len(earlier) if all(map(operator.is_, results, earlier)) else 0
    return [*results[:known], *[_memory(result, method) for result in results[known:]]]


def _memory(result: object, method: str) -> Memory:
    if isinstance(result, str):
        return Memory(checked_text(result, "A result"))
    if not isinstance(result, Memory):
        raise ProviderError(f"{method}() must return a list of Memory or str, but it held a {type(result).__name__}.")
    text, sources, moment = result.text, result.sources, result.time
    # The usual result, told quickly: a run checks tens of thousands.
    usual = type(text) is str and type(sources) is tuple and len(sources) == 1 and type(sources[0]) is str
    if usual and (moment is None or type(moment) is datetime):
        return result
    return Memory(checked_text(text, "Memory.text"), _sources(sources), _time(moment))


def checked_text(value: object, what: str) -> str:
    """A plain str, also of a subclass such as numpy's."""
    if not isinstance(value, str):
        raise ProviderError(f"{what} must be a str, not {type(value).__name__}.")
    return str.__str__(value)


def _sources(sources: object) -> tuple[str, ...]:
    if sources is None or isinstance(sources, str):
        sources = [sources] if sources else []
    if not isinstance(sources, (list, tuple, set, frozenset)):
        raise ProviderError(f"Memory.sources must be a tuple of ids, not {type(sources).__name__}.")
    ids = [checked_text(source, "Each of Memory.sources") for source in sources]
    return tuple(sorted(ids) if isinstance(sources, (set, frozenset)) else ids)


def _time(moment: object) -> datetime | None:
    if moment is None or moment != moment:  # pandas marks a missing time as unequal to itself
        return None
    if not isinstance(moment, datetime):
        raise ProviderError(f"Memory.time must be a datetime or None, not {type(moment).__name__}.")
    return datetime.combine(moment.date(), moment.timetz())
