from dataclasses import dataclass

from pytest_memorybench.methods.shared.base import BaseOptions, at_least, within


@dataclass(frozen=True)
class HybridOptions(BaseOptions):
    # One weight for each signal, as benchmarks/hybrid_weights.py fits them.
    keyword_weight: float = 1.3
    embedding_weight: float = 0.6
    window_weight: float = 3.4
    reply_weight: float = 1.2
    session_weight: float = 1.3
    speaker_weight: float = 2.2
    date_weight: float = 2.6
    when_weight: float = 2.0
    length_weight: float = 1.2

    # Turns on each side that make up a turn's window.
    window_turns: int = within(0, 50, default=2)
    # How much a standard deviation of similarity adds to a turn's own match, beside 1 for the best keyword match.
    match_similarity: float = 0.2
    # A date counts less by the factor e for each so many days that it is off.
    date_days: float = at_least(0.01, default=4.0)
    # Beyond this length a turn earns no more for it.
    full_words: int = 50

    # A cross-encoder's hub name or folder.
    reranker: str | None = None
    rerank_turns: int = at_least(1, default=30)
    rerank_weight: float = 1.0


@dataclass(frozen=True)
class Hybrid2Options(HybridOptions):
    keyword_weight: float = 0.9
    embedding_weight: float = 1.5
    window_weight: float = 3.6
    reply_weight: float = 1.4
    session_weight: float = 0.4
    speaker_weight: float = 2.8
    date_weight: float = 3.1
    when_weight: float = 2.5
    length_weight: float = 1.2

    # The coherence of a history from which the window and session signals count in full.
    full_coherence: float = within(0.001, 1, default=0.1)
