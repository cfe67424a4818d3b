"""Per-question values without any text: what aggregates, baselines and comparisons are made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

OVERALL = "overall"
# A test's outcome is the metric `pass_rate:<test name>`, 1 or 0 for each question that it ran on.
PASS_RATE = "pass_rate:"

Status = Literal["complete", "incomplete", "skipped"]
Fingerprint = Mapping[str, str | int | None]


@dataclass(frozen=True)
class Scored:
    """One measured question. A metric that does not apply to it is absent, never zero."""

    id: str
    history: str
    category: str
    # Questions that fail together: `<history>/<session of the first evidence>`, else the question's own id.
    cluster: str
    metrics: Mapping[str, float]
    in_overall: bool = True
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Result:
    """What one provider scored on one dataset in one run."""

    # The dataset's label, with its variant or the name of a user's file.
    dataset: str
    provider: str
    status: Status
    # In the dataset's order. A question that ended in an error is absent. With repeats, values are means.
    questions: Sequence[Scored]
    # The metrics to gate, pass rates included, whether or not this run could measure them.
    gated: tuple[str, ...]
    # What must be equal for retrieval scores to compare.
    retrieval: Fingerprint
    # What must be equal besides for answer scores to compare; None for a run without answers.
    answers: Fingerprint | None = None
    # Those of `gated` that rest on answers: `accuracy`, and the pass rates of tests that use one.
    answer_metrics: frozenset[str] = frozenset()
    deterministic: bool = False
    # Only some of the dataset's questions were asked for.
    partial: bool = False
    # Why it is incomplete or skipped.
    reason: str | None = None
    # Slice, then metric: the highest score of the repeats less the lowest. Empty without repeats.
    noise: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
