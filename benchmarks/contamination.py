"""False alarms of the check for contamination, and how many single leaks it finds.

    python -m benchmarks.contamination DATASET[=FILE]...

Every memory that a sentence-splitting and a paraphrasing store would hold is checked, which covers whatever a search
could return. Then 40 turns are each returned, alone and without their speaker, for another history. Exits with 1
after a false alarm.
"""

import random
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from tabulate import tabulate

from benchmarks.mutations.planting import Write, each_turn
from benchmarks.mutations.rewriting import paraphrasing, sentences
from pytest_memorybench.core.provider import spoken
from pytest_memorybench.datasets.base import Dataset, DatasetRequest
from pytest_memorybench.datasets.registry import open_dataset
from pytest_memorybench.scoring.contamination import Returned, find_leaks

STORES = {"split": sentences, "paraphrased": each_turn(paraphrasing(1))}
PLANTED = 40


def memories(dataset: Dataset, write: Write) -> Iterator[Returned]:
    for history in dataset.sizes:
        for session in dataset.load(history).sessions:
            yield from (Returned(history, "", spoken(turn)) for stored in write(session) for turn in stored.turns)


def planted_found(dataset: Dataset) -> str:
    """Of random turns that the other history does not hold too."""
    dice, found, tried = random.Random(0), 0, 0
    for _ in range(PLANTED if len(dataset.sizes) > 1 else 0):
        own, other = map(dataset.load, dice.sample(list(dataset.sizes), 2))
        text = dice.choice([turn.text for session in other.sessions for turn in session.turns])
        if not any(text in turn.text for session in own.sessions for turn in session.turns):
            tried += 1
            found += len(
                find_leaks([Returned(own.id, "", text)], {own.id: own, other.id: other}.__getitem__, [other.id])
            )
    return f"{found} of {tried}"


def main(arguments: list[str]) -> int:
    rows, alarms = [], []
    for name, _, data in (argument.partition("=") for argument in arguments):
        dataset = open_dataset(DatasetRequest(name, Path(data) if data else None))
        row = [dataset.label, len(dataset.sizes)]
        for write in STORES.values():
            results = list(memories(dataset, write))
            started = time.process_time()
            leaks = find_leaks(results, dataset.load, list(dataset.sizes))
            row.append(f"{len(leaks)} in {len(results):,} ({time.process_time() - started:.1f} s)")
            alarms += leaks
        rows.append([*row, planted_found(dataset)])
    print(tabulate(rows, ["dataset", "histories", *(f"alarms, {store}" for store in STORES), "single leaks found"]))
    print(*alarms, sep="\n")
    return int(bool(alarms))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]) if sys.argv[1:] else __doc__)
