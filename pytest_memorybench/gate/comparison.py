"""Two results' questions, paired by id: the basis of the gate, `compare`, the leaderboard and the studies."""

import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from pytest_memorybench.core.scored import OVERALL, Scored
from pytest_memorybench.scoring.aggregate import counted_in, slices
from pytest_memorybench.scoring.metrics import metric_named
from pytest_memorybench.scoring.statistics import Mean, group_numbers, grouped_mean

# The decimals that a baseline stores.
DIGITS = 6


class Pairs(NamedTuple):
    """One metric's values on both sides, question by question."""

    questions: Sequence[Scored]
    before: Sequence[float]
    after: Sequence[float]

    def mean_change(self, groups: Sequence[str]) -> Mean:
        """The mean of after less before. `groups` names each question's group of related ones."""
        import numpy as np

        return grouped_mean(np.subtract(self.after, self.before), group_numbers(groups))


class Comparison:
    """Two results' values, paired by question id.

    `pairs` holds, by slice and metric, the questions that have a value on both sides, in the order of their ids.
    Unless `exact`, both sides are rounded as a baseline is, so that storing a result changes nothing.
    """

    def __init__(
        self, before: Iterable[Scored], after: Iterable[Scored], metrics: Sequence[str], *, exact: bool = False
    ) -> None:
        old, new = ({question.id: question for question in side} for side in (before, after))
        self.only_before, self.only_after = sorted(old.keys() - new.keys()), sorted(new.keys() - old.keys())
        self.shared = sorted(old.keys() & new.keys())
        self.pairs: dict[tuple[str, str], Pairs] = {}
        earlier, later = [old[key] for key in self.shared], [new[key] for key in self.shared]
        columns = {metric: (_column(earlier, metric, exact), _column(later, metric, exact)) for metric in metrics}
        both = {metric: list(map(math.isfinite, map(operator.add, *sides))) for metric, sides in columns.items()}
        place = {key: position for position, key in enumerate(self.shared)}
        for name, members in slices(later, tags=False).items():
            places = [place[question.id] for question in members]
            for metric, sides in columns.items():
                counted = list(filter(both[metric].__getitem__, places))
                if metric_named(metric).of_history:
                    counted = [place[each.id] for each in counted_in(name, [later[n] for n in counted], metric)]
                if counted:
                    one, other = (list(map(side.__getitem__, counted)) for side in sides)
                    self.pairs[name, metric] = Pairs(list(map(later.__getitem__, counted)), one, other)

    def overall(self, metric: str) -> Pairs | None:
        return self.pairs.get((OVERALL, metric))


def rounded(metrics: Mapping[str, float], names: Iterable[str]) -> dict[str, float]:
    """Values as a baseline stores them. One that is not a finite number counts as absent."""
    values = {name: metrics[name] for name in names if name in metrics}
    return {name: round(float(value), DIGITS) for name, value in values.items() if math.isfinite(value)}


def _column(questions: Sequence[Scored], metric: str, exact: bool) -> list[float]:
    values = [question.metrics.get(metric, math.nan) for question in questions]
    stored = {value: value if exact else round(float(value), DIGITS) for value in set(values)}
    return list(map(stored.__getitem__, values))
