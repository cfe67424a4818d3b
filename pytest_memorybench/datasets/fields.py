"""Taking values out of parsed JSON, with errors that name the file, the place and the cause."""

import math
import unicodedata
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from pytest_memorybench.support.dates import parse_date
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.text import encodable

_KINDS = {dict: "an object", list: "a list", str: "text", bool: "true or false", int: "a number", float: "a number"}


class Field:
    """A value and its place, such as `[3].qa[7].answer`. A key that is absent reads like null."""

    __slots__ = ("_key", "_parent", "value")

    def __init__(self, value: Any, key: str | int, parent: "Field | None" = None) -> None:
        """For a whole document, `key` is the name of its file."""
        self.value = value
        self._key = key
        self._parent = parent

    def __getitem__(self, key: str) -> "Field":
        return Field(self.mapping().get(key), key, self)

    def __iter__(self) -> Iterator["Field"]:
        if not isinstance(self.value, list):
            raise self.expected("a list")
        return (Field(item, position, self) for position, item in enumerate(self.value))

    @property
    def absent(self) -> bool:
        return self.value is None

    def mapping(self) -> dict[str, Any]:
        if not isinstance(self.value, dict):
            raise self.expected("an object")
        return self.value

    def optional_list(self) -> list["Field"]:
        return [] if self.absent else list(self)

    def text(self) -> str:
        """Text, or a number as text."""
        if type(self.value) not in (str, int, float):
            raise self.expected("text")
        if isinstance(self.value, float) and not math.isfinite(self.value):
            raise self.error(f"expected text, found {self.value}")
        text = str(self.value).removesuffix(".0") if isinstance(self.value, float) else str(self.value)
        if text.isascii():
            return text
        return unicodedata.normalize("NFC", encodable(text))

    def words(self) -> str:
        """Text that is not blank, without its outer white space."""
        if text := self.text().strip():
            return text
        raise self.error("it is blank")

    def optional_words(self) -> str | None:
        return None if self.absent else self.text().strip() or None

    def integer(self) -> int:
        if type(self.value) is int:
            return self.value
        if isinstance(self.value, (str, float)) and (digits := self.text().strip()).isdecimal() and len(digits) < 20:
            return int(digits)
        raise self.expected("a whole number")

    def flag(self) -> bool:
        if self.value not in (None, True, False):
            raise self.expected("true or false")
        return bool(self.value)

    def role(self) -> str:
        role = self.words().lower()
        if role not in ("user", "assistant"):
            raise self.error(f"expected 'user' or 'assistant', found {role[:40]!r}")
        return role

    def date(self) -> datetime | None:
        text = self.optional_words()
        try:
            return None if text is None else parse_date(text)
        except ValueError as error:
            raise self.error(str(error), fix="") from None

    def expected(self, kind: str) -> UsageError:
        return self.error(f"expected {kind}, found {_KINDS.get(type(self.value), 'nothing')}")

    def error(
        self, cause: str, fix: str = "Correct the file, or check that it is in this dataset's layout."
    ) -> UsageError:
        return UsageError(f"{self._place()}: {cause}. {fix}".rstrip())

    def _place(self) -> str:
        if self._parent is None:
            return str(self._key)
        top = self._parent._parent is None
        step = f"[{self._key}]" if isinstance(self._key, int) else self._key if top else f".{self._key}"
        return f"{self._parent._place()}{', at ' if top else ''}{step}"
