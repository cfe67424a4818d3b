"""Finding the turns that a question cites, by id or by an excerpt."""

import bisect
import functools
import itertools
import re
from collections.abc import Sequence

from pytest_memorybench.core.provider import spoken
from pytest_memorybench.core.types import Turn
from pytest_memorybench.datasets.custom.findings import quoted
from pytest_memorybench.datasets.custom.records import Record, plain_name

_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u201e\u2013\u2014", '\'\'"""--')
_CALLED = {"evidence": "evidence", "stale": "stale turn"}
_QUOTED = re.compile(r'"([^"]+)"')
_SEPARATOR = re.compile(r"[\s;,|]+")
_ID_LIKE = re.compile(r"[\w:.#/-]+", re.ASCII)
_LOCOMO_ID = re.compile(r"d:?(\d{1,9}):(\d{1,9})")


class Citations:
    """Finds the turns that a question cites. A citation that fails is a problem: dropping it would change the score."""

    def __init__(self, turns: Sequence[Turn]) -> None:
        self._turns = turns
        self._ids = {turn.id for turn in turns}
        self._loose_ids: dict[str, list[str]] = {}
        for turn in turns:
            self._loose_ids.setdefault(_loose(turn.id), []).append(turn.id)

    def read(self, question: Record, field: str = "evidence") -> dict[str, str | None]:
        """The turns that `evidence` or `stale` cites, each with its excerpt, or None if it is cited by id.

        An excerpt in `stale` stands for every turn that holds it.
        """
        return dict(pair for cited in question.texts(field) for pair in self._turns_of(cited, question, field))

    def _turns_of(self, cited: str, question: Record, field: str) -> Sequence[tuple[str, str | None]]:
        if turn := self._by_id(cited):
            return [(turn, None)]
        # A list as a script writes one into a cell.
        if cited.startswith("[") and cited.endswith("]") and not self.holding(cited):
            cited = re.sub(r"(^|, ?)'|'(?=,|$)", r'\1"', cited[1:-1].strip())
        names = [name for part in _SEPARATOR.split(cited) if (name := part.strip("'\""))]
        ids = [self._by_id(name) for name in names]
        if all(ids):
            return [(turn, None) for turn in ids if turn]
        # A mistyped id must not pass for an excerpt because some turn happens to hold the same number.
        if all(map(_ID_LIKE.fullmatch, _SEPARATOR.split(cited))) and (
            _all_have_digits(names) or (len(names) == 1 and field == "evidence")
        ):
            for name in [name for name, turn in zip(names, ids, strict=True) if not turn]:
                question.problem(
                    f"the {_CALLED[field]} {quoted(name)} is not the id of a turn in this conversation. "
                    "Correct it, or quote a few words of the turn."
                )
            return []
        return [pair for piece in self._pieces(cited) for pair in self._piece(piece, question, field)]

    def _pieces(self, cited: str) -> list[str]:
        if self.holding(cited):
            return [cited]
        straight = cited.translate(_TYPOGRAPHY)
        if not _SEPARATOR.sub("", _QUOTED.sub("", straight)):
            return _QUOTED.findall(straight)
        return [piece.strip() for piece in re.split(r"[;|\n]", cited) if piece.strip()]

    def _by_id(self, name: str) -> str | None:
        if name in self._ids:
            return name
        alike = self._loose_ids.get(_loose(name), [])
        return alike[0] if len(alike) == 1 else None

    def _piece(self, excerpt: str, question: Record, field: str) -> Sequence[tuple[str, str | None]]:
        if turn_id := self._by_id(excerpt):
            return [(turn_id, None)]
        turns = self.holding(excerpt) or self.holding(excerpt.translate(_TYPOGRAPHY).strip("'\". \u2026"))
        if field == "evidence":
            turns = [turn for turn in turns if _normal(turn.text) == _normal(excerpt)] or turns
        if not turns:
            question.problem(
                f"the {_CALLED[field]} {quoted(excerpt)} is neither a turn's id nor part of a turn of this "
                "conversation. Copy the words exactly."
            )
        elif len(turns) > 1 and field == "evidence":
            some = ", ".join(quoted(turn.id) for turn in turns[:3])
            question.problem(f"the evidence {quoted(excerpt)} is in several turns ({some}). Quote more, or give an id.")
            return []
        return [(turn.id, excerpt.strip("'\"")) for turn in turns]

    def holding(self, excerpt: str) -> list[Turn]:
        """The turns that hold it, starting and ending with whole words."""
        wanted = _normal(excerpt)
        text, ends = self._searchable
        found = []
        at = text.find(wanted) if wanted else -1
        while at >= 0:
            if _inside_word(text, at) or _inside_word(text, at + len(wanted)):
                at = text.find(wanted, at + 1)
            else:
                position = bisect.bisect_right(ends, at)
                found.append(self._turns[position])
                at = text.find(wanted, ends[position])
        return found

    @functools.cached_property
    def _searchable(self) -> tuple[str, list[int]]:
        lines = [_normal(spoken(turn)) + "\n" for turn in self._turns]
        return "".join(lines), list(itertools.accumulate(map(len, lines)))


def _loose(name: str) -> str:
    """An id without its letter case, or the zeros that a spreadsheet adds and drops."""
    name = plain_name(name).casefold()
    if numbers := _LOCOMO_ID.fullmatch(name):
        return f"d{int(numbers[1])}:{int(numbers[2])}"
    return name.lstrip("0") or name[:1] if name.isdecimal() else name


def _normal(text: str) -> str:
    return " ".join(text.translate(_TYPOGRAPHY).casefold().split())


def _all_have_digits(names: Sequence[str]) -> bool:
    return all(any(map(str.isdigit, name)) for name in names)


def _inside_word(text: str, at: int) -> bool:
    """Whether this position splits a word. From U+0E00 on, scripts are written without spaces, so none does."""
    around = text[max(at - 1, 0) : at + 1]
    return at > 0 and around.isalnum() and max(around) < "\u0e00"
