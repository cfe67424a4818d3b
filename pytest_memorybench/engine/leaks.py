"""Checking a run's results for passages of other histories, once all its searches are done."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from pytest_memorybench.datasets.base import Dataset, DatasetRequest
from pytest_memorybench.datasets.registry import open_dataset
from pytest_memorybench.storage.manifest import ResultRecord
from pytest_memorybench.storage.rows import FullRow
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.text import one_line

# How much text is searched in the histories that a sample left out, which an earlier run may have ingested.
_UNSAMPLED_CHARS, _UNSAMPLED_HISTORIES = 50_000_000, 1000


def note_leaks(result: ResultRecord, rows: Iterable[FullRow], request: Mapping[str, Any]) -> str | None:
    """Note the result's contamination, or return why it cannot be checked. `request` is the plan's, for its data."""
    from pytest_memorybench.scoring.contamination import Returned, find_leaks

    returned = (Returned(row.history, row.id, hit.text) for row in rows for hit in (*row.hits, *row.context))
    try:
        dataset = open_dataset(msgspec.convert(request, DatasetRequest, dec_hook=lambda _, path: Path(path)))
        if dataset.data_hash != result.data.data_hash:
            raise UsageError("The data changed during the run.")
        others = _searched(dataset)
        leaks = find_leaks(returned, dataset.load, others, result.system.shared_texts) if len(others) > 1 else []
    except UsageError as error:
        return f"The results could not be checked for passages of other histories, which needs the data here. {error}"
    result.contamination = [
        one_line(
            f"Contamination: a result for {leak.question}, of the history {leak.history}, holds a passage of the "
            f"history {leak.other_history} (turn {leak.other_turn}) that is nowhere in its own. "
            "Keep each namespace's memories apart, or declare what all users have in the provider's shared_texts."
        )
        for leak in leaks
    ]
    return None


def _searched(dataset: Dataset) -> list[str]:
    """The histories to look for leaks from: those of every shard, then as many others as the limits allow."""
    histories, room = list(dataset.sizes), _UNSAMPLED_CHARS
    for history in [history for history in dataset.all_sizes if history not in dataset.sizes][:_UNSAMPLED_HISTORIES]:
        room -= dataset.all_sizes[history]
        if room < 0:
            break
        histories.append(history)
    return histories
