"""A comparison as data: what `summary.json` holds under "comparisons", and what every rendering is drawn from."""

import itertools
import re
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pytest_memorybench.core.scored import Result
from pytest_memorybench.gate.comparison import Difference, compare, why_incomparable
from pytest_memorybench.gate.settings import overriding
from pytest_memorybench.gate.verdict import IMPROVED, INCOMPLETE, REGRESSION
from pytest_memorybench.models.budget import Spend, total_cost

FORMAT = 1
# Between two systems nothing has regressed or passed.
BETTER, WORSE, TIED = "better", "worse", "tied"
_ARM = re.compile(r"(.+?\+[^=+]+)=.*", re.DOTALL)


@dataclass(frozen=True)
class Side:
    """A result, and what it cost. A baseline records no latency or spending."""

    result: Result
    # The run or baseline that it came from; None within one run.
    source: str | None = None
    latency: Mapping[str, Any] = field(default_factory=dict)
    spending: Sequence[Spend] = ()
    thresholds: Mapping[str, float] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.result.provider} on {self.result.dataset}" + (f" ({self.source})" if self.source else "")


def obstacles(a: Side, b: Side) -> list[str]:
    """Why the two do not compare. An incomplete result does, and is marked."""
    return why_incomparable(replace(a.result, status="complete"), replace(b.result, status="complete"))


def pairs_within(sides: Sequence[Side]) -> Iterator[tuple[Side, Side]]:
    """On each dataset, each provider against the first, and a sweep's arms pair by pair."""
    measured = [side for side in sides if side.result.questions]
    for dataset in dict.fromkeys(side.result.dataset for side in measured):
        rivals = [side for side in measured if side.result.dataset == dataset]
        for a, b in itertools.combinations(rivals, 2):
            arms = [_ARM.fullmatch(side.result.provider) for side in (a, b)]
            if a is rivals[0] or (arms[0] and arms[1] and arms[0][1] == arms[1][1]):
                yield a, b


def compared(a: Side, b: Side, thresholds: Mapping[str, float], metrics: Sequence[str] | None = None) -> dict[str, Any]:
    comparison = compare(a.result, b.result, metrics, thresholds=overriding(a.thresholds, thresholds))
    shared = {question.id for question in a.result.questions} & {question.id for question in b.result.questions}
    return {
        "a": _side(a, shared),
        "b": _side(b, shared),
        "questions": len(shared),
        "only_in_a": list(comparison.only_in_a),
        "only_in_b": list(comparison.only_in_b),
        "unlike": obstacles(a, b),
        "differences": [_difference(row, a.result, b.result) for row in comparison.differences],
    }


def _difference(row: Difference, a: Result, b: Result) -> dict[str, Any]:
    verdict = row.verdict
    if a.status != "complete" or b.status != "complete":
        verdict = INCOMPLETE
    elif a.provider != b.provider:
        verdict = {IMPROVED: BETTER, REGRESSION: WORSE}.get(verdict, TIED)
    lists = {"lost": list(row.lost), "won": list(row.won)}
    return {**vars(row), "a": vars(row.a), "b": vars(row.b), "verdict": verdict, **lists}


def _side(side: Side, shared: set[str]) -> dict[str, Any]:
    counted = [question.metrics for question in side.result.questions if question.in_overall and question.id in shared]
    sizes = [metrics["context_chars"] for metrics in counted if "context_chars" in metrics]
    # The judge is the harness's expense, not the system's.
    spending = [spend for spend in side.spending if spend.phase != "judge"]
    return {
        "dataset": side.result.dataset,
        "provider": side.result.provider,
        "source": side.source,
        "status": side.result.status,
        "reason": side.result.reason,
        "has_answers": side.result.answers is not None,
        "context_chars": statistics.fmean(sizes) if sizes else None,
        **{name: side.latency.get(name) for name in ("search_p50", "search_p95", "ingest_p50", "workers")},
        "model_calls": sum(spend.calls for spend in spending) if spending else None,
        "cached_calls": sum(spend.cached for spend in spending) if spending else None,
        "model_cost": total_cost(spending) if spending else None,
    }
