"""What is known about a metric, apart from its values."""

import math
from dataclasses import dataclass
from typing import Literal

SHARE = (0.0, 1.0)
AMOUNT = (0.0, math.inf)


@dataclass(frozen=True)
class Metric:
    """A metric's properties. In a definition, the `N` of a name such as `recall@N` stands for any number."""

    name: str
    # What yields it: a search, a graded answer, a test's outcome or a study.
    stage: Literal["retrieval", "answer", "test", "study"]
    # It is not available for a provider whose results cannot be traced to their turns.
    needs_evidence: bool = False
    lower_is_better: bool = False
    range: tuple[float, float] = SHARE
    # What a published bundle may withhold from it: the results' lengths, their words, the evidence's words
    # too, or what only the provider has: its store, or what its model was shown.
    reads: Literal["lengths", "words", "evidence", "store"] | None = None
    # The largest move that the gate ignores, where the general default does not suit it.
    threshold: float | None = None
    # Its threshold is a share of the baseline's score.
    relative: bool = False
    # Whether a question has it depends on what came back, so its absence from one run is no fault.
    conditional: bool = False
    # In a deterministic provider, one question that gets worse is enough to fail the gate.
    strict: bool = False
    # The correction that took it from some questions for which an older baseline holds it.
    corrected: str | None = None
    # It describes a whole history. Several questions carry it, and each history counts once, in the overall score.
    of_history: bool = False

    @property
    def of_retrieval(self) -> bool:
        return self.stage == "retrieval"

    @property
    def is_amount(self) -> bool:
        """Whether it is a size or a count, with no upper bound."""
        return self.range[1] == math.inf
