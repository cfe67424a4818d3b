from dataclasses import dataclass
from typing import Literal

from pytest_memorybench.methods.shared.base import ModelOptions, at_least, cosine, within


@dataclass(frozen=True)
class GraphOptions(ModelOptions):
    context_messages: int = 4
    # Ask a second time, for the entities that were missed.
    reflect: bool = True
    entity_candidates: int = 10
    fact_candidates: int = 10
    communities: bool = True
    # Messages between rebuilds of the communities. There is always one when ingestion ends.
    rebuild_messages: int = at_least(1, default=500)
    propagation_rounds: int = at_least(1, default=20)
    summaries_per_fold: int = at_least(2, default=8)
    top_facts: int = 20
    top_entities: int = 20
    top_communities: int = 3
    # Each ranking holds this many times the number wanted.
    overfetch: int = at_least(1, default=2)
    # Zep's 0.6 is on the scale (1 + cosine) / 2.
    min_cosine: float = cosine(0.2)
    graph_depth: int = 3
    rank_offset: float = 0.0
    rerank: Literal["rrf", "mmr", "mentions"] = "rrf"
    mmr_relevance: float = within(0, 1, default=0.5)
