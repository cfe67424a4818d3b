"""The retrieval metrics of one question, from nothing but what its row stores."""

import functools
import math
import re
from collections.abc import Collection, Sequence
from datetime import datetime

import msgspec

from pytest_memorybench.core.question import Question, ScoringRules
from pytest_memorybench.core.types import Memory
from pytest_memorybench.scoring.tracing import Tracer

# Part of every baseline's fingerprint: raise it when a metric, or tracing, gives another value for the same input.
SCORER_VERSION = 1

CHARS_PER_TOKEN = 4
_BUDGET_CHARS = 1000 * CHARS_PER_TOKEN
_NEED_TRACING = ("recall", "precision", "mrr", "ndcg", "session_", "support_", "stale_hit")
# Chinese and Japanese are written without spaces, so each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")


class Hit(msgspec.Struct, omit_defaults=True, gc=False):
    """One returned memory, and what it covers."""

    text: str
    # Turn or session ids: the provider's own, or those that its text was traced to.
    sources: tuple[str, ...] = ()
    time: datetime | None = None
    sessions: tuple[str, ...] = ()
    # The question's evidence turns that it covers, and whether it covers a stale one.
    evidence: tuple[str, ...] = ()
    stale: bool = False


def needs_tracing(metric: str) -> bool:
    return metric.startswith(_NEED_TRACING)


def is_of_retrieval(metric: str) -> bool:
    return needs_tracing(metric) or metric.startswith(("content_hit@", "context_chars", "empty"))


def evidence_sessions(question: Question, tracer: Tracer) -> tuple[str, ...]:
    return question.evidence_sessions or tuple(dict.fromkeys(tracer.session_of[turn] for turn in question.evidence))


def locate(question: Question, memory: Memory, tracer: Tracer) -> Hit:
    sources = tracer.real(memory.sources) or tracer.by_text(memory.text)
    turns = tracer.expand(sources)
    session_of = tracer.session_of
    return Hit(
        memory.text,
        sources,
        memory.time,
        (session_of[sources[0]],) if len(sources) == 1 else tuple(dict.fromkeys(map(session_of.__getitem__, sources))),
        tuple([turn for turn in question.evidence if turn in turns]),
        bool(question.stale_evidence) and any(turn in turns for turn in question.stale_evidence),
    )


def score_retrieval(
    question: Question, gold_sessions: Collection[str], hits: Sequence[Hit], k: int, rules: ScoringRules
) -> dict[str, float]:
    """A metric that does not apply to the question is left out. Hits past k are ignored."""
    hits = hits[:k]
    depths = sorted({5, 10, k})
    metrics: dict[str, float] = {}
    if question.evidence:
        metrics |= _turn_metrics(len(set(question.evidence)), hits, depths, rules.count_supports)
    if gold_sessions:
        metrics |= _session_metrics(set(gold_sessions), hits, depths, rules.session_ndcg)
    if question.answerable and question.answer and (rank := content_rank(question.answer, hits)) is not None:
        metrics |= {f"content_hit@{depth}": float(rank <= depth) for depth in depths}
    if question.stale_evidence:
        metrics["stale_hit@10"] = float(any(hit.stale for hit in hits[:10]))
    metrics["context_chars"] = float(sum([len(hit.text) for hit in hits]))
    metrics["empty"] = float(not any(hit.text.strip() for hit in hits))
    return metrics


def content_rank(answer: str, hits: Sequence[Hit]) -> float | None:
    """How many leading hits it takes to hold the answer: infinity if all fail, None if the answer has no word."""
    whole = _spaced_words(answer)
    if not whole.strip():
        return None
    missing = [f" {word} " for word in set(whole.split()) if len(word) > 3]
    may_miss = len(missing) / 2 if missing else -1
    for rank, hit in enumerate(hits, 1):
        text = _spaced_words(hit.text)
        missing = [word for word in missing if word not in text]
        if whole in text or len(missing) <= may_miss:
            return rank
    return math.inf


def _turn_metrics(gold: int, hits: Sequence[Hit], depths: Sequence[int], count_supports: bool) -> dict[str, float]:
    first_seen: dict[str, int] = {}
    relevant = []
    for rank, hit in enumerate(hits, 1):
        if hit.evidence:
            relevant.append(rank)
            for turn in hit.evidence:
                first_seen.setdefault(turn, rank)
    gains = sorted(set(first_seen.values()))

    def found_within(depth: int) -> int:
        return len([rank for rank in first_seen.values() if rank <= depth])

    metrics = {}
    for depth in depths:
        found = found_within(depth)
        metrics[f"recall@{depth}"] = found / gold
        metrics[f"recall_any@{depth}"] = float(found > 0)
        metrics[f"recall_all@{depth}"] = float(found == gold)
        metrics[f"precision@{depth}"] = len([rank for rank in relevant if rank <= depth]) / depth
        metrics[f"ndcg@{depth}"] = _ndcg(gains, gold, depth, "usual")
    metrics["mrr"] = 1 / relevant[0] if relevant else 0.0
    metrics["recall@1k_tokens"] = found_within(_fitting_budget(hits)) / gold
    if count_supports:
        found = found_within(5)
        metrics["support_both@5"] = float(found == gold)
        metrics["support_one@5"] = float(0 < found < gold)
        metrics["support_none@5"] = float(found == 0)
    return metrics


def _session_metrics(gold: set[str], hits: Sequence[Hit], depths: Sequence[int], discount: str) -> dict[str, float]:
    ranking = dict.fromkeys([session for hit in hits for session in hit.sessions])
    gains = [rank for rank, session in enumerate(ranking, 1) if session in gold]
    metrics = {}
    for depth in depths:
        found = len([rank for rank in gains if rank <= depth])
        metrics[f"session_recall_any@{depth}"] = float(found > 0)
        metrics[f"session_recall_all@{depth}"] = float(found == len(gold))
        metrics[f"session_ndcg@{depth}"] = _ndcg(gains, len(gold), depth, discount)
    return metrics


def _ndcg(gains: Sequence[int], gold: int, depth: int, discount: str) -> float:
    """The ideal comes from the gold, never from the results."""
    gained = math.fsum([_weight(rank, discount) for rank in gains if rank <= depth])
    return gained / _ideal(min(gold, depth), discount)


@functools.cache
def _ideal(ranks: int, discount: str) -> float:
    return math.fsum(_weight(rank, discount) for rank in range(1, ranks + 1))


def _weight(rank: int, discount: str) -> float:
    return 1 / math.log2(rank + 1 if discount == "usual" else max(rank, 2))


def _fitting_budget(hits: Sequence[Hit]) -> int:
    used = 0
    for count, hit in enumerate(hits):
        used += len(hit.text)
        if used > _BUDGET_CHARS:
            return count
    return len(hits)


def _spaced_words(text: str) -> str:
    """Lower-case words with a space on both sides, so that `in` matches whole words only."""
    return _split_short(text) if len(text) < 2000 else _split_long(text)


def _split(text: str) -> str:
    return f" {' '.join(_WORD.findall(text.casefold()))} "


# The same memories come back for question after question. Two caches bound the memory that this takes.
_split_short = functools.lru_cache(maxsize=2048)(_split)
_split_long = functools.lru_cache(maxsize=64)(_split)
