"""A paired test that flips the signs of whole clusters, over several scores at once."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# Up to this many changed clusters, every pattern of signs is tried.
EXACT_UP_TO = 14
_BATCHES, _BATCH = 5, 1000
_TIE = 1e-9


def sign_flip_p_values(changes: Sequence[Mapping[str, float]]) -> list[float]:
    """For each score, given as its summed change by cluster, the one-sided p-value of its move.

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
