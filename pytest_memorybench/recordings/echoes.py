"""Keeping out of a recording the texts that a reply only repeats, as a compaction or a conversation's items do."""

from datetime import date
from typing import Any

from pytest_memorybench.recordings import wire
from pytest_memorybench.recordings.masking import Masker, digest

_ECHO = "mb:echo"
# Under another name, a shorter text is taken for a word of the API, such as a role or a status.
_SHORTEST = 24


class Echoes:
    """The texts that one history has sent. A recording names each by a hash, and a replay puts this run's back."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._hashes: dict[str, str] = {}
        self._texts: dict[str, list[str]] = {}

    def note(self, request: wire.ModelRequest) -> None:
        for name, text in wire.texts_in(request.body):
            if _may_be_shown(name, text) and text not in self._hashes:
                hashed = self._hashes[text] = digest(self._steady_parts(text))
                self._texts.setdefault(hashed, []).append(text)

    def hide(self, value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {field: self.hide(item, field) for field, item in value.items()}
        if isinstance(value, list):
            return [self.hide(item, name) for item in value]
        if not (isinstance(value, str) and _may_be_shown(name, value) and value in self._hashes):
            return value
        hashed = self._hashes[value]
        return {_ECHO: [hashed, self._texts[hashed].index(value)]}

    def restore(self, value: Any) -> Any:
        """Raises `KeyError` if a text has not been sent in this run."""
        if isinstance(value, list):
            return list(map(self.restore, value))
        if not isinstance(value, dict):
            return value
        if _ECHO not in value:
            return {name: self.restore(item) for name, item in value.items()}
        hashed, place = value[_ECHO]
        # Texts that differ only in the time of day may fall together in one run.
        return self._texts[hashed][: place + 1][-1]

    def _steady_parts(self, text: str) -> list[str]:
        today: frozenset[date] = self._masker.clock.days()
        parts, done = [], 0
        for span in self._masker.spans(text):
            if span.date is None or today & span.date.readings.keys():
                parts.append(text[done : span.start])
                done = span.end
        return [*parts, text[done:]]


def _may_be_shown(name: str, text: str) -> bool:
    if name == "id" or name.endswith("_id"):
        return False
    return len(text) >= (1 if name in wire.CONTENT_FIELDS else _SHORTEST)
