"""95% intervals for means of questions that come in related groups."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Z_95 = 1.959964
_T_95 = {1: 12.706205, 2: 4.302653, 3: 3.182446, 4: 2.776445, 5: 2.570582}


@dataclass(frozen=True)
class Mean:
    """A mean, and its squared standard error reckoned in two ways."""

    value: float
    n: int
    variance_by_question: float
    variance_by_group: float
    # Degrees of freedom of `variance_by_group`; 0 with one group, which shows nothing of how groups differ.
    freedom: float

    @property
    def margin(self) -> float | None:
        """Half the interval's width. Groups that agree by luck never make it less than for unrelated questions."""
        if not self.freedom:
            return None
        by_group = t_95(self.freedom) * math.sqrt(self.variance_by_group)
        return max(by_group, Z_95 * math.sqrt(self.variance_by_question))


def t_95(freedom: float) -> float:
    """The 97.5% point of Student's t, for one degree of freedom or more."""
    if freedom < 5:
        below = max(1, int(freedom))
        way = (1 / below - 1 / max(freedom, 1)) * below * (below + 1)
        return math.exp((1 - way) * math.log(_T_95[below]) + way * math.log(_T_95[below + 1]))
    # The Cornish-Fisher series around the normal's point.
    terms = (Z_95, 2.372272, 2.822499, 2.555850, 1.589534)
    return sum(term / freedom**power for power, term in enumerate(terms))


def group_numbers(names: Sequence[str]) -> "NDArray[np.intp]":
    import numpy as np

    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], dtype=np.intp)


def grouped_mean(values: "NDArray[np.float64]", groups: "NDArray[np.intp]") -> Mean:
    """Bell and McCaffrey's bias-reduced cluster variance, with their degrees of freedom for unequal groups."""
    import numpy as np

    n = len(values)
    mean = math.fsum(values.tolist()) / n
    weights = np.bincount(groups) / n
    if np.count_nonzero(weights) < 2:
        return Mean(mean, n, 0.0, 0.0, 0.0)
    residuals = values - mean
    by_question = float(np.square(residuals).sum()) / (n * (n - 1))
    by_group = float((np.bincount(groups, residuals) ** 2 / (1 - weights)).sum()) / n**2
    leverage = weights**2 / (1 - weights)
    freedom = 1 / float((weights**2).sum() + leverage.sum() ** 2 - (leverage**2).sum())
    return Mean(mean, n, by_question, by_group, freedom)


def share_interval(mean: Mean) -> tuple[float, float] | None:
    """Wilson's interval, for as many unrelated yes-or-no questions as would give the same margin."""
    margin, share = mean.margin, mean.value
    if margin is None:
        return None
    if margin > 1e-12:
        effective = max(share * (1 - share) * (Z_95 / margin) ** 2, 1e-9)
    else:
        # Equal values, such as all right or all wrong, show no spread, yet prove no certainty.
        effective = mean.n * (Z_95 / t_95(mean.freedom)) ** 2
    pull = Z_95**2 / effective
    centre = (share + pull / 2) / (1 + pull)
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return max(0.0, min(share, centre - half)), min(1.0, max(share, centre + half))
