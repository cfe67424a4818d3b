"""The metrics of a provider's store, which need its `memories()`."""

from collections.abc import Sequence

from pytest_memorybench.core.metric import AMOUNT, Metric
from pytest_memorybench.core.types import Memory
from pytest_memorybench.scoring.store.listing import Held

STORED, STORE_SIZE, STORE_COUNT = "stored", "store_chars", "store_memories"
STORE_UNSUPPORTED, STORE_DUPLICATES = "store_unsupported", "store_duplicates"


def _of_history(name: str, threshold: float, *, amount: bool = False) -> Metric:
    bounds = AMOUNT if amount else (0.0, 1.0)
    return Metric(
        name, "retrieval", False, True, bounds, reads="store", threshold=threshold, relative=amount, of_history=True
    )


STORE_METRICS = [
    Metric(STORED, "retrieval", reads="store"),
    _of_history(STORE_UNSUPPORTED, 0.01),
    _of_history(STORE_DUPLICATES, 0.02),
    _of_history(STORE_SIZE, 0.25, amount=True),
    _of_history(STORE_COUNT, 0.25, amount=True),
]


def history_metrics(memories: Sequence[Memory], store: Sequence[Held]) -> dict[str, float]:
    """Of one history's memories, and of the same as they were examined. An empty store has no flaws."""
    kinds = [flaw.kind for each in store for flaw in each.flaws]
    return {
        STORE_UNSUPPORTED: kinds.count("unsupported") / max(1, len(store)),
        STORE_DUPLICATES: kinds.count("duplicate") / max(1, len(store)),
        STORE_SIZE: float(sum(len(memory.text) for memory in memories)),
        STORE_COUNT: float(len(memories)),
    }
