"""What a bundle's members hold."""

import hashlib
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated

import msgspec

from pytest_memorybench.core.question import Question
from pytest_memorybench.core.scored import Status
from pytest_memorybench.scoring.aggregate import Score, aggregate
from pytest_memorybench.storage.rows import Row
from pytest_memorybench.storage.saved import SavedRun

BUNDLE_FORMAT = 1
# Far above any real count or size, and far below what would overflow a sum.
LARGEST = 10**12


# The fields that a packed hit always takes over from a `Hit`. Its `words` are the dataset's, and are never packed.
SHARED_WITH_HIT = ("sources", "sessions", "evidence", "stale", "ends", "cited", "sources_right", "unsupported")


class PackedHit(msgspec.Struct, omit_defaults=True, gc=False):
    """A `Hit` whose text may be withheld: its length and whether it is blank are enough for most metrics."""

    chars: Annotated[int, msgspec.Meta(ge=0, le=LARGEST)]
    blank: bool = False
    sources: tuple[str, ...] = ()
    sessions: tuple[str, ...] = ()
    evidence: tuple[str, ...] = ()
    stale: bool = False
    text: str | None = None
    # Only where a metric or tracing it again may read it.
    time: datetime | None = None
    ends: tuple[int, ...] = ()
    cited: tuple[str, ...] | None = None
    sources_right: bool | None = True
    unsupported: bool = False


class Gold(msgspec.Struct, frozen=True, omit_defaults=True):
    """A question's answer key, as ids."""

    evidence: tuple[str, ...] = ()
    sessions: tuple[str, ...] = ()
    stale: tuple[str, ...] = ()


class PackedRow(Row, kw_only=True):
    """A row as published. A text that may not be passed on is None."""

    metrics: dict[str, Annotated[float, msgspec.Meta(ge=-LARGEST, le=LARGEST)]] = msgspec.field(default_factory=dict)
    timings: dict[str, Annotated[float, msgspec.Meta(ge=0, le=LARGEST)]] = msgspec.field(default_factory=dict)
    gold: Gold
    question: Question | None = None
    retrieved: list[PackedHit] | None = None
    # The leading results past k.
    surplus: list[PackedHit] = msgspec.field(default_factory=list)
    # A hash of the retrieved texts. With the dataset, it shows whether they were its turns word for word.
    digest: str | None = None
    # A secret was blanked in the retrieved texts after they had been scored.
    redacted: bool = False
    answer: str | None = None
    correct: bool | None = None
    reason: str | None = None

    @property
    def returned(self) -> list[PackedHit]:
        return [*(self.retrieved or ()), *self.surplus]

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tracing and not all(0 <= count <= LARGEST for count in msgspec.structs.astuple(self.tracing)):
            raise ValueError("it holds a count that no run could give")


class ResultClaim(msgspec.Struct):
    """The scores that a bundle states for one result."""

    dataset: str
    provider: str
    status: Status
    scores: dict[str, dict[str, Score]]


class Claims(msgspec.Struct):
    format: int
    results: list[ResultClaim]


def claims_of(run: SavedRun) -> Claims:
    results = [run.result(record) for record in run.manifest.results]
    return Claims(
        BUNDLE_FORMAT, [ResultClaim(r.dataset, r.provider, r.status, aggregate(r.questions)) for r in results]
    )


def texts_digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode("utf-8", "replace")).hexdigest()[:16]
