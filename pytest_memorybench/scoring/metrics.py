"""Looking up a metric by its name."""

import contextlib
import functools
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from pytest_memorybench.core.metric import AMOUNT, Metric
from pytest_memorybench.core.scored import PASS_RATE
from pytest_memorybench.scoring.answers import ANSWER_METRICS
from pytest_memorybench.scoring.in_context import CONTEXT_METRICS
from pytest_memorybench.scoring.retrieval import RETRIEVAL_METRICS, RetrievalMetric, Search, stored_names
from pytest_memorybench.scoring.store.metrics import STORE_COUNT, STORE_METRICS
from pytest_memorybench.support.errors import UsageError, unknown_name

_OF_STUDIES = [Metric("stale_tokens", "study", lower_is_better=True, range=AMOUNT)]
_NUMBER = re.compile(r"(?<=@)(?:[1-9][0-9]{0,5}k(?=_tokens)|[1-9][0-9]{0,8})")


@functools.lru_cache(maxsize=1024)
def find_metric(name: str) -> Metric | None:
    if name.startswith(PASS_RATE):
        return Metric(name, "test")
    defined = {
        metric.name: metric
        for metric in (*RETRIEVAL_METRICS, *STORE_METRICS, *CONTEXT_METRICS, *ANSWER_METRICS, *_OF_STUDIES)
    }
    metric = None if "@N" in name else defined.get(_NUMBER.sub("N", name))
    return metric and replace(metric, name=name)


def metric_named(name: str) -> Metric:
    """For a name from a stored file. One that this version does not define counts as a plain score of answers."""
    return find_metric(name) or Metric(name, "answer")


def check_metric(name: str, k: int) -> Metric:
    """For a name that a user gave. Raises `UsageError` unless a run that asks for k results can measure it."""
    metric = find_metric(name)
    if metric is None or metric.stage == "study":
        raise unknown_name(
            "metric",
            name,
            [each.name for each in (*RETRIEVAL_METRICS, *STORE_METRICS, *CONTEXT_METRICS, *ANSWER_METRICS)],
        )
    depth = metric.number if isinstance(metric, RetrievalMetric) and not name.endswith("_tokens") else 0
    if depth > k and name not in stored_names(k):
        raise UsageError(f"{name} needs {depth} results, and k is {k}. Name a depth up to {k}, or run with a larger k.")
    return metric


def measurable(names: Iterable[str], k: int) -> list[str]:
    """Those of the names that `check_metric` accepts."""
    accepted = []
    for name in names:
        with contextlib.suppress(UsageError):
            accepted.append(check_metric(name, k).name)
    return accepted


def measure_named(names: Iterable[str], search: Search, *, traceable: bool = True) -> dict[str, float]:
    """Those of the named metrics that are of retrieval, and are available for this search."""
    metrics = [metric for metric in map(find_metric, names) if isinstance(metric, RetrievalMetric) and search.is_ranked]
    available = [metric for metric in metrics if metric.applies(search) and (traceable or not metric.needs_evidence)]
    return {metric.name: float(metric.measure(search, metric.number)) for metric in available}


def added_gates(k: int) -> tuple[str, ...]:
    """What every dataset gates by default, beside its own `ScoringRules.gated` and the pass rates."""
    ranking = ("mrr", f"recall@{k}", f"ndcg@{k}", f"session_ndcg@{k}", "content_mrr", "stale_first", "never_hit")
    damage = ("date_intact", "speaker_intact", "text_intact", "words_kept")
    store = (metric.name for metric in STORE_METRICS if metric.name != STORE_COUNT)
    return (*ranking, *damage, "context_chars", "content_hit@1k_tokens", "unsupported", "sources_right", *store)


def without_evidence(values: Mapping[str, float]) -> dict[str, float]:
    """The values that scorer 1 kept for a provider whose results it could not trace."""
    return {name: value for name, value in values.items() if not metric_named(name).needs_evidence}
