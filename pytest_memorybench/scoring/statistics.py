"""95% intervals and a paired test, for questions that come in related groups."""

import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Z_95 = 1.959964
_T_95 = {1: 12.706205, 2: 4.302653, 3: 3.182446, 4: 2.776445, 5: 2.570582}
# Up to this many changed clusters, every pattern of signs is tried.
EXACT_UP_TO = 14
_BATCHES, _BATCH = 5, 1000
_TIE = 1e-9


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


def sign_flip_p_values(changes: Sequence[Mapping[str, float]]) -> list[float]:
    """A paired test that flips the signs of whole clusters: each score's one-sided p-value, from its sum by cluster.

    Each is held against the largest statistic of all the scores, so the p-values already allow for there being several.
    """
    clusters = sorted({cluster for score in changes for cluster, change in score.items() if change})
    if not clusters:
        return [1.0] * len(changes)
    import numpy as np

    table = np.array([[score.get(cluster, 0.0) for score in changes] for cluster in clusters], dtype=np.float64)
    lengths = np.sqrt(np.square(table).sum(axis=0))
    table /= np.where(lengths > 0, lengths, 1.0)
    # A pattern and its opposite are equally likely, so one distribution serves falls and gains.
    flipped = (signs @ table for signs in _patterns(len(clusters)))
    largest = np.concatenate([side for sums in flipped for side in (sums.max(axis=1), -sums.min(axis=1))])
    # Drawn patterns are joined by the observed one, which keeps the test valid however few are drawn.
    own = 0 if len(clusters) <= EXACT_UP_TO else 1
    return [
        (int((largest >= observed - _TIE).sum()) + own) / (len(largest) + own) if observed > _TIE else 1.0
        for observed in np.abs(table.sum(axis=0))
    ]


def _patterns(clusters: int) -> Iterator["NDArray[np.float64]"]:
    """Batches of rows of signs. Each row also stands for its opposite."""
    import numpy as np

    if clusters <= EXACT_UP_TO:
        yield ((np.arange(2 ** (clusters - 1))[:, None] >> np.arange(clusters)) & 1) * 2.0 - 1.0
        return
    for batch in range(_BATCHES):
        # A hash gives the same bits on every system and under every version of numpy.
        bits = hashlib.shake_128(b"memorybench %d" % batch).digest(_BATCH * clusters // 8)
        yield np.unpackbits(np.frombuffer(bits, dtype=np.uint8)).reshape(_BATCH, clusters) * 2.0 - 1.0
