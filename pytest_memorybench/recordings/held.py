"""What a model's server holds of earlier calls, so that a request which only names it can be read whole."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from typing import NamedTuple

from pytest_memorybench.recordings.parts import Part

_MOST_CHARS = 32_000_000
# What keeping one part costs beside its text, in characters.
_OVERHEAD = 200


class Held:
    """Messages by the id of a response, conversation or item. The least recently used are dropped first.

    A history finds its own first, and else another's: an agent that continues another user's response leaks it.
    """

    def __init__(self, most_chars: int = _MOST_CHARS) -> None:
        self._entries: OrderedDict[tuple[object, str], _Entry] = OrderedDict()
        self._room = most_chars
        self._lock = threading.Lock()

    def get(self, owner: object, name: str) -> Sequence[Part] | None:
        with self._lock:
            if (key := self._key(owner, name)) is None:
                return None
            self._entries.move_to_end(key)
            return self._entries[key].parts

    def put(self, owner: object, name: str, parts: Sequence[Part], shared: int = 0) -> None:
        """The first `shared` parts came from `get`, so their texts take no further room."""
        size = _OVERHEAD + 8 * shared + sum(_OVERHEAD + len(part.text or str(part.call)) for part in parts[shared:])
        with self._lock:
            replaced = self._entries.pop((owner, name), None)
            self._room += (replaced.size if replaced else 0) - size
            self._entries[owner, name] = _Entry(tuple(parts), size)
            while self._room < 0 and len(self._entries) > 1:
                self._room += self._entries.popitem(last=False)[1].size

    def _key(self, owner: object, name: str) -> tuple[object, str] | None:
        if (owner, name) in self._entries:
            return owner, name
        return next((key for key in reversed(self._entries) if key[1] == name), None)


class _Entry(NamedTuple):
    parts: Sequence[Part]
    size: int
