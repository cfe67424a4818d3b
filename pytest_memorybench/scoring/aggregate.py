"""From per-question values to scores: a mean, its n and a 95% interval, for each slice and metric."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pytest_memorybench.core.scored import OVERALL, Scored
from pytest_memorybench.scoring.metrics import metric_named
from pytest_memorybench.scoring.statistics import group_numbers, grouped_mean, share_interval

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@dataclass(frozen=True)
class Score:
    """`low` and `high` are None where all the questions are of one history."""

    value: float
    low: float | None
    high: float | None
    n: int


def slices(questions: Iterable[Scored], *, tags: bool = True) -> dict[str, list[Scored]]:
    """`overall`, then the categories, then the tags, each by name. A name that is taken gets a prefix."""
    found: dict[str, list[Scored]] = {OVERALL: []}
    categories: dict[str, list[Scored]] = {}
    tagged: dict[str, list[Scored]] = {}
    for question in questions:
        if question.in_overall:
            found[OVERALL].append(question)
        categories.setdefault(question.category, []).append(question)
        for tag in set(question.tags) if tags else ():
            tagged.setdefault(tag, []).append(question)
    for kind, groups in (("category", categories), ("tag", tagged)):
        for name, members in sorted(groups.items()):
            while name in found:
                name = f"{kind}:{name}"
            found[name] = members
    return found


def counted_in(name: str, members: Sequence[Scored], metric: str) -> Sequence[Scored]:
    """Of a slice's questions that have the metric, those that count: for one of a whole history, only the first."""
    if not metric_named(metric).of_history:
        return members
    first = {member.history: member for member in reversed(members)} if name == OVERALL else {}
    return list(reversed(first.values()))


def values_in(name: str, members: Sequence[Scored], metric: str) -> list[float]:
    """The values that make up a slice's score."""
    return [each.metrics[metric] for each in counted_in(name, [m for m in members if metric in m.metrics], metric)]


def aggregate(questions: Sequence[Scored]) -> dict[str, dict[str, Score]]:
    """Scores by slice, then metric, each over the questions that have that metric."""
    if not questions:
        return {OVERALL: {}}
    import numpy as np

    # One order for the sums, so that the last digit does not depend on which worker finished first.
    ordered = sorted(questions, key=lambda question: (question.history, question.id))
    metrics = list(dict.fromkeys(itertools.chain.from_iterable(question.metrics for question in ordered)))
    # numpy reads None, for a metric that is absent, as NaN.
    table = np.array([list(map(q.metrics.get, metrics)) for q in ordered], dtype=np.float64)
    histories = group_numbers([question.interval_group for question in ordered])
    row_of = {id(question): row for row, question in enumerate(ordered)}
    scores: dict[str, dict[str, Score]] = {}
    for name, members in slices(ordered).items():
        rows = np.array([row_of[id(question)] for question in members], dtype=np.intp)
        scores[name] = {}
        for metric, column in zip(metrics, table[rows].T, strict=True):
            measured = np.isfinite(column)
            if metric_named(metric).of_history:
                counted = set(map(id, counted_in(name, list(itertools.compress(members, measured)), metric)))
                measured = np.array([id(member) in counted for member in members], dtype=np.bool_)
            if measured.any():
                scores[name][metric] = score_of(metric, column[measured], histories[rows][measured])
    return scores


def score_of(metric: str, values: "NDArray[np.float64]", histories: "NDArray[np.intp]") -> Score:
    mean = grouped_mean(values, histories)
    never_negative = values.min() >= 0
    if never_negative and values.max() <= 1 and not metric_named(metric).is_amount:
        low, high = share_interval(mean) or (None, None)
        return Score(mean.value, low, high, mean.n)
    margin = mean.margin
    if margin is None:
        return Score(mean.value, None, None, mean.n)
    return Score(
        mean.value, max(mean.value - margin, 0.0 if never_negative else -math.inf), mean.value + margin, mean.n
    )
