"""The numbers behind the plots: recall at each depth and budget, latency, cost, and scores by history."""

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

from pytest_memorybench.core.scored import Costs, Scored
from pytest_memorybench.models.budget import Spend, total_cost
from pytest_memorybench.scoring.aggregate import aggregate, score_of
from pytest_memorybench.scoring.retrieval import CHARS_PER_TOKEN
from pytest_memorybench.scoring.statistics import group_numbers
from pytest_memorybench.storage.rows import FullRow
from pytest_memorybench.support.wording import count

# A question has a place on the curves where it has this metric.
_ON_CURVES = "recall@10"
_EVERY_DEPTH_UP_TO = 50


class Reach(NamedTuple):
    """What one search cost to get to each evidence turn that it found."""

    gold: int
    ranks: list[int]
    # Characters up to where the memory at that rank has said the turn.
    chars: list[int]
    all_chars: int


def reach_of(row: FullRow, k: int) -> Reach | None:
    if _ON_CURVES not in row.metrics or not row.question or not row.question.evidence:
        return None
    # Results past k lie beyond every depth that is drawn, but count toward a budget.
    first: dict[str, tuple[int, int]] = {}
    used = 0
    for rank, hit in enumerate([*row.hits[:k], *row.surplus], 1):
        for turn, end in itertools.zip_longest(hit.evidence, hit.ends):
            first.setdefault(turn, (rank, used + (end or len(hit.text))))
        used += len(hit.text)
    places = first.values()
    return Reach(len(set(row.question.evidence)), [rank for rank, _ in places], [chars for _, chars in places], used)


def recall_curves(questions: Sequence[Scored], reaches: Mapping[str, Sequence[Reach]], k: int) -> dict[str, Any]:
    """By slice, the scores at each depth and each budget of tokens. `reaches` has one entry for each repeat."""
    traced = [question for question in questions if _ON_CURVES in question.metrics and reaches.get(question.id)]
    if not traced:
        return {}
    depths = sorted({*range(1, min(k, _EVERY_DEPTH_UP_TO) + 1), *(min(step, k) for step in _steps_up_to(k))})
    largest = max(reach.all_chars for question in traced for reach in reaches[question.id])
    budgets = list(_steps_up_to(max(largest / CHARS_PER_TOKEN, 1000)))

    def points(repeats: Sequence[Reach]) -> dict[str, float]:
        ranks = [(rank, 1 / (reach.gold * len(repeats))) for reach in repeats for rank in reach.ranks]
        values = {f"k@{depth}": _within(ranks, depth) for depth in depths}
        return values | {f"tokens@{budget}": recall for budget, recall in recall_within(repeats, budgets).items()}

    scores = aggregate([replace(question, metrics=points(reaches[question.id])) for question in traced])
    return {
        name: {
            axis: [{"at": step, **asdict(by_point[f"{axis}@{step}"])} for step in steps]
            for axis, steps in (("k", depths), ("tokens", budgets))
        }
        for name, by_point in scores.items()
        if by_point
    }


def recall_within(repeats: Sequence[Reach], budgets: Sequence[int]) -> dict[int, float]:
    """One question's recall within each budget of tokens, as the mean of its repeats."""
    sizes = [(chars, 1 / (reach.gold * len(repeats))) for reach in repeats for chars in reach.chars]
    return {budget: _within(sizes, budget * CHARS_PER_TOKEN) for budget in budgets}


def _within(places: Sequence[tuple[int, float]], limit: int) -> float:
    return min(1.0, math.fsum([share for place, share in places if place <= limit]))


def _steps_up_to(end: float) -> Iterator[int]:
    """Round numbers, evenly spaced on a logarithmic axis, up to the first that is not below `end`."""
    for power in itertools.count():
        for lead in (10, 15, 20, 30, 50, 70):
            yield lead * 10**power
            if lead * 10**power >= end:
                return


def percentiles(seconds: Sequence[float]) -> list[float]:
    """From the 0th to the 100th, interpolated as in the summary."""
    if len(seconds) < 2:
        return list(seconds) * 101
    return [min(seconds), *statistics.quantiles(seconds, n=100, method="inclusive"), max(seconds)]


def system_cost(costs: Costs, spending: Sequence[Spend] = ()) -> dict[str, Any]:
    """What ingest, search and answers cost; judging is not the system's. Dollars are None unless all is known."""
    if costs.model_calls is None and spending:
        calls, cached = sum(each.calls for each in spending), sum(each.cached for each in spending)
        cost = total_cost(spending)
        price = "cost unknown" if cost is None else f"${cost:,.4f}"
        spent = f"{count(calls, 'call')}, {f'{cached:,} cached, ' * bool(cached)}{price}"
        return {"dollars": None, "why": f"only the judge's calls were counted ({spent}), and none of the system's"}
    if costs.model_calls is None:
        return {"dollars": None, "why": "no model calls were counted"}
    if costs.model_cost is None:
        return {"dollars": None, "why": "a model's price is unknown"}
    if costs.cached_calls:
        return {"dollars": None, "why": "some replies came from the cache"}
    if costs.replayed:
        return {"dollars": None, "why": "some replies were replayed"}
    return {"dollars": costs.model_cost}


def history_scores(questions: Sequence[Scored], metrics: Sequence[str]) -> dict[str, list[dict[str, Any]]]:
    """By metric, each history's overall score. Its interval takes the gate's clusters as the groups."""
    import numpy as np

    groups: dict[tuple[str, str], list[Scored]] = defaultdict(list)
    for question in questions:
        for metric in metrics if question.in_overall else ():
            if math.isfinite(question.metrics.get(metric, math.nan)):
                groups[metric, question.history].append(question)
    scores: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for (metric, history), members in groups.items():
        values = np.array([question.metrics[metric] for question in members])
        score = score_of(metric, values, group_numbers([question.cluster for question in members]))
        scores[metric].append({"history": history, **asdict(score)})
    return scores
