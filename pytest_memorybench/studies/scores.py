"""Means and paired differences of a study's questions."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from pytest_memorybench.core.scored import Scored
from pytest_memorybench.gate.comparison import Comparison
from pytest_memorybench.scoring.aggregate import Score
from pytest_memorybench.storage.rows import Row


def scored(row: Row, metrics: Mapping[str, float]) -> Scored:
    return Scored(row.id, row.history, row.category, row.cluster, metrics, row.in_overall)


def only(questions: Sequence[Scored], metrics: Collection[str]) -> list[Scored]:
    return [replace(q, metrics={name: q.metrics[name] for name in metrics if name in q.metrics}) for q in questions]


def paired(ours: Sequence[Scored], theirs: Sequence[Scored], metric: str) -> Score | None:
    """The mean of ours less theirs, over the same questions of `overall`. None where none has the metric."""
    pairs = Comparison(theirs, ours, [metric], exact=True).overall(metric)
    if pairs is None:
        return None
    mean = pairs.mean_change([question.history for question in pairs.questions])
    if mean.margin is None:
        return Score(mean.value, None, None, mean.n)
    return Score(mean.value, max(-1.0, mean.value - mean.margin), min(1.0, mean.value + mean.margin), mean.n)
