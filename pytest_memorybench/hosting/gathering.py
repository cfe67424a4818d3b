"""Reading a provider's list to its end, however it is given."""

import inspect
import itertools
from collections.abc import AsyncIterator, Iterator, MappingView
from typing import Any

from pytest_memorybench.core.errors import ProviderError

# Ends a generator that reads the same page for ever.
_MOST = 1_000_000


def gathered(given: Any) -> Any:
    """A generator's items as a list, or an awaitable of that. Anything else is returned as it is."""
    if inspect.isawaitable(given) or isinstance(given, AsyncIterator):
        return _awaited(given)
    if not isinstance(given, Iterator | MappingView):
        return given
    items = list(itertools.islice(given, _MOST + 1))  # type: ignore[arg-type]
    if len(items) > _MOST:
        raise ProviderError(f"It gave more than {_MOST:,} memories. Check that its paging ends.")
    return items


async def _awaited(given: Any) -> Any:
    if inspect.isawaitable(given):
        given = await given
    if not isinstance(given, AsyncIterator):
        return gathered(given)
    items = []
    async for item in given:
        items.append(item)
        if len(items) > _MOST:
            break
    return gathered(iter(items))
