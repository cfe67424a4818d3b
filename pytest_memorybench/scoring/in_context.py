"""The metrics of all that a model is shown for one question. Nothing is ranked there, and nothing is cut to k."""

import math
from collections.abc import Sequence

from pytest_memorybench.core.metric import Metric
from pytest_memorybench.core.question import Question, ScoringRules
from pytest_memorybench.scoring.hits import Hit, holds
from pytest_memorybench.scoring.retrieval import Search

RECALL_IN_CONTEXT, CONTENT_IN_CONTEXT = "recall_in_context", "content_in_context"
CONTEXT_METRICS = [Metric(name, "retrieval", reads="store") for name in (RECALL_IN_CONTEXT, CONTENT_IN_CONTEXT)]
# A search has these too. Where there is a context, they are of that.
SHARED_WITH_SEARCH = ("context_chars", "never_hit")


def score_context(question: Question, shown: Sequence[Hit]) -> dict[str, float]:
    """Those of the metrics that apply to this question."""
    search = Search(question, (), shown, ScoringRules())
    metrics = {RECALL_IN_CONTEXT: len(search.turns) / search.gold} if search.gold else {}
    if search.content is not None:
        metrics[CONTENT_IN_CONTEXT] = float(search.content != math.inf)
    metrics["context_chars"] = float(search.size)
    if question.never:
        metrics["never_hit"] = float(any(holds(hit, text) for hit in shown for text in question.never))
    return metrics
