"""The page's texts, each stored once, and cut where they would make the page too large to open."""

import bisect
from collections.abc import Hashable
from typing import Generic, TypeVar

# Above a whole LoCoMo conversation in one memory.
LONGEST_TEXT = 200_000
# No text is cut shorter than this, however many there are.
SHORTEST_CUT = 200
_T = TypeVar("_T", bound=Hashable)


class Distinct(Generic[_T]):
    """Numbers values in the order in which they first come."""

    def __init__(self) -> None:
        self.numbers: dict[_T, int] = {}

    def number(self, value: _T) -> int:
        return self.numbers.setdefault(value, len(self.numbers))


class Texts:
    def __init__(self) -> None:
        # The leading part of a text, and its whole length.
        self._kept: Distinct[tuple[str, int]] = Distinct()

    def number(self, text: str) -> int:
        return self._kept.number((text[:LONGEST_TEXT], len(text)))

    def within(self, budget: float) -> tuple[list[str], dict[int, int]]:
        """The texts, the longest ones cut alike to fit about `budget` bytes; and the whole length of each cut one."""
        texts = [text for text, _ in self._kept.numbers]
        sizes = [(len(text), _bytes(text) / len(text)) for text in texts if text]

        def total(limit: int) -> float:
            return sum(min(length, limit) * width for length, width in sizes)

        limits = range(SHORTEST_CUT, LONGEST_TEXT + 1)
        limit = limits[max(0, bisect.bisect_right(limits, budget, key=total) - 1)]
        cut = {number: length for (_, length), number in self._kept.numbers.items() if length > limit}
        return [text[:limit] for text in texts], cut


def _bytes(text: str) -> int:
    """In the page, where some characters are escaped."""
    return len(text.encode("utf-8", "replace")) + 5 * text.count("<") + sum(map(text.count, '"\\\n'))
