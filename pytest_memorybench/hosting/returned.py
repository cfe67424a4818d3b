"""Checking what a provider returned, and making plain values of it."""

from datetime import datetime

from pytest_memorybench.core.errors import ProviderError
from pytest_memorybench.core.types import Memory


def checked_memories(results: object) -> list[Memory]:
    if not isinstance(results, (list, tuple)):
        raise ProviderError(f"search() must return a list of Memory or str, not {type(results).__name__}.")
    return [_memory(result) for result in results]


def _memory(result: object) -> Memory:
    if isinstance(result, str):
        return Memory(checked_text(result, "A result"))
    if not isinstance(result, Memory):
        raise ProviderError(f"search() must return a list of Memory or str, but it held a {type(result).__name__}.")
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
