"""What a bundle's members hold."""

import hashlib
from collections.abc import Iterable
from typing import Any

import msgspec

from pytest_memorybench.core.question import Question
from pytest_memorybench.core.scored import Status
from pytest_memorybench.runs.rows import Row
from pytest_memorybench.runs.saved import SavedRun
from pytest_memorybench.scoring.aggregate import Score, aggregate

BUNDLE_FORMAT = 1


class PackedHit(msgspec.Struct, omit_defaults=True, gc=False):
    """A `Hit`, with all that the metrics need of its text but the words."""

    chars: int
    blank: bool = False
    sources: tuple[str, ...] = ()
    sessions: tuple[str, ...] = ()
    evidence: tuple[str, ...] = ()
    stale: bool = False
    text: str | None = None


class Gold(msgspec.Struct, frozen=True, omit_defaults=True):
    """A question's answer key, as ids."""

    evidence: tuple[str, ...] = ()
    sessions: tuple[str, ...] = ()
    stale: tuple[str, ...] = ()


class PackedRow(Row, kw_only=True):
    """A text that may not be passed on is None."""

    gold: Gold
    question: Question | None = None
    retrieved: list[PackedHit] | None = None
    # Of the retrieved texts, so that whoever has the dataset can tell when they were its turns, word for word.
    digest: str | None = None
    # A secret was blanked in the retrieved texts after they had been scored.
    redacted: bool = False
    answer: str | None = None
    correct: bool | None = None
    reason: str | None = None


class Claim(msgspec.Struct):
    """The scores that a bundle states for one result."""

    dataset: str
    provider: str
    status: Status
    scores: dict[str, dict[str, Score]]


class Claims(msgspec.Struct):
    format: int
    results: list[Claim]


def claims_of(run: SavedRun) -> Claims:
    results = [run.result(subject) for subject in run.manifest.results]
    return Claims(BUNDLE_FORMAT, [Claim(r.dataset, r.provider, r.status, aggregate(r.questions)) for r in results])


def row_fields(row: Row) -> dict[str, Any]:
    return {name: getattr(row, name) for name in Row.__struct_fields__}


def digest_of(texts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode("utf-8", "replace")).hexdigest()[:16]
