"""Reading a list that a server gives a page at a time."""

from collections.abc import Callable, Iterator
from typing import Any

from pytest_memorybench.core.errors import ProviderError
from pytest_memorybench.providers.remote.replies import Reply

_MOST_PAGES = 10_000


def paged(fetch: Callable[[Any], tuple[list[Reply], Any]], first: Any = None) -> Iterator[Reply]:
    """`fetch` takes a cursor, page number or offset, and returns the items and the next one, or a false value."""
    position, seen = first, {str(first)}
    while True:
        items, position = fetch(position)
        yield from items
        if not position:
            return
        if str(position) in seen or len(seen) >= _MOST_PAGES:
            raise ProviderError(f"The server's list does not end: {len(seen)} page(s) were read.")
        seen.add(str(position))
