"""Which of a dataset's questions a shard takes."""

from pytest_memorybench.core.errors import UsageError
from pytest_memorybench.datasets.base import Dataset, Entry


def shard_of(dataset: Dataset, number: int, shards: int) -> list[Entry]:
    """Whole histories: the largest first, each to the shard that has least so far."""
    histories = list(dict.fromkeys(entry.history for entry in dataset.index))
    if shards > len(histories):
        raise UsageError(f"{dataset.label} has {len(histories)} histories, too few for {shards} shards. Use fewer.")
    loads = [0] * shards
    mine = set()
    for history in sorted(histories, key=lambda history: -dataset.sizes[history]):
        lightest = loads.index(min(loads))
        loads[lightest] += dataset.sizes[history] + 1
        if lightest == number - 1:
            mine.add(history)
    return [entry for entry in dataset.index if entry.history in mine]
