"""Reading a server's reply. A reply of the wrong shape is an error, never an empty result."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, TypeVar

import msgspec

from pytest_memorybench.core.errors import ProviderError
from pytest_memorybench.providers.remote.errors import excerpt

T = TypeVar("T")
_ABSENT = object()
NonEmpty = Annotated[str, msgspec.Meta(min_length=1)]
_MOST_PAGES = 10_000


@dataclass(frozen=True)
class JsonReply:
    """A JSON value, and the request that it answers.

    A path is keys and list positions joined by dots. `*` stands for each item of a list, and "" for the value itself.
    """

    value: Any
    request: str

    def has(self, path: str) -> bool:
        return _find(self.value, path) is not _ABSENT

    def get(self, path: str) -> Any:
        found = _find(self.value, path)
        return None if found is _ABSENT else found

    def at(self, path: str) -> "JsonReply":
        return JsonReply(self.get(path), self.request)

    def text(self, path: str) -> str:
        return str(self._read(path, str, "text"))

    def name(self, path: str) -> str:
        """An id, which a server may give as a number."""
        return str(self._read(path, NonEmpty | int, "id"))

    def names(self, path: str) -> tuple[str, ...]:
        """No id, one, or a list of them."""
        found = self._read(path, str | int | list[str | int | None] | None, "ids")
        return tuple(dict.fromkeys(str(item) for item in as_list(found) if item not in (None, "")))

    def each(self, path: str, *, optional: bool = False) -> list["JsonReply"]:
        """The items of a list. Null is an empty list, and so is a missing key of an object if it is `optional`."""
        found = _find(self.value, path)
        if (found is None and path) or (found is _ABSENT and optional and isinstance(self.value, dict)):
            return []
        if not isinstance(found, list):
            raise self.lacks("list", path)
        return [JsonReply(item, self.request) for item in found]

    def time(self, path: str) -> datetime | None:
        """An ISO 8601 time, in the forms that Python 3.10 does not read by itself too."""
        found = self.get(path)
        if found in (None, ""):
            return None
        text = re.sub(r"\.(\d+)", lambda digits: "." + digits[1][:6].ljust(6, "0"), str(found))
        try:
            return datetime.fromisoformat(re.sub("[zZ]$", "+00:00", text))
        except ValueError:
            raise self.lacks("ISO 8601 time", path) from None

    def unless_error(self) -> "JsonReply":
        """Raise if the reply reports a failure in a key `error`."""
        if error := self.get("error"):
            raise ProviderError(f"{self.request} failed: {excerpt(error)}")
        return self

    def _read(self, path: str, shape: Any, kind: str) -> Any:
        try:
            return msgspec.convert(self.get(path), shape)
        except msgspec.ValidationError:
            raise self.lacks(kind, path) from None

    def lacks(self, kind: str, path: str) -> ProviderError:
        where = f" at {path!r}" if path else ""
        return ProviderError(f"{self.request} gave a reply with no {kind}{where}: {excerpt(repr(self.value))}")


def as_created(items: Iterable[JsonReply], time: str = "created_at", id_: str = "id") -> list[JsonReply]:
    """A list's items by their time of creation, then by id, whatever order the server keeps.

    An id that comes twice means that the pages shifted while they were read, so that another may be missing.
    """
    found: dict[str, JsonReply] = {}
    for item in items:
        if found.setdefault(item.name(id_), item) is not item:
            raise ProviderError(f"{item.request} listed {excerpt(item.name(id_))} twice, so its list may lack others.")
    return sorted(found.values(), key=lambda item: (str(item.get(time)), item.name(id_)))


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _find(value: Any, path: str) -> Any:
    if not path:
        return value
    key, _, rest = path.partition(".")
    if isinstance(value, dict) and key in value:
        return _find(value[key], rest)
    if isinstance(value, list) and key == "*":
        found = [_find(item, rest) for item in value]
        present = [item for item in found if item is not _ABSENT]
        if found and not present:
            return _ABSENT
        return [part for item in present for part in as_list(item)]
    if isinstance(value, list) and key.isdecimal() and int(key) < len(value):
        return _find(value[int(key)], rest)
    return _ABSENT


def paged(fetch: Callable[[Any], tuple[list[T], Any]], first: Any = None) -> Iterator[T]:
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
