import math
from dataclasses import dataclass
from typing import Literal

from pytest_memorybench.methods.shared.base import BaseOptions, cosine, within


@dataclass(frozen=True)
class EbbinghausOptions(BaseOptions):
    decay: bool = True
    reinforce: bool = True
    prune: bool = True
    consolidate: bool = True
    keywords: bool = True
    graph: bool = True
    entity_edges: bool = True
    time_boost: bool = True
    reject_questions: bool = True
    learn_from_searches: bool = False

    category: Literal["auto", "strategy", "fact", "assumption", "failure"] = "auto"
    importance: float = within(0, 1, default=0.5)
    strategy_decay: float = 0.10
    fact_decay: float = 0.16
    assumption_decay: float = 0.20
    failure_decay: float = 0.35
    importance_damping: float = within(0, 1, default=0.8)
    recall_gain: float = 0.2
    prune_strength: float = 0.05

    related_cosine: float = cosine(0.65)
    duplicate_cosine: float = cosine(0.85)
    fold_cosine: float = cosine(0.92)
    links: int = 5
    link_cosine: float = cosine(0.4)
    link_weight: float = within(0, 1, default=0.5)
    entity_links: int = 5
    entity_weight: float = within(0, 1, default=0.55)

    hit_cosine: float = cosine(0.5)
    weak_hit_cosine: float = cosine(0.2)
    recall_cosine: float = cosine(0.75)
    keyword_weight: float = within(0, 1, default=0.4)
    seeds: int = 5
    hops: int = within(0, 10, default=2)
    max_path_weight: float = 0.74
    window_boost: float = 0.25

    def strength(self, category: str, days: float, recalls: int) -> float:
        """The forgetting curve: importance sets both where it starts and how slowly it falls."""
        rate = getattr(self, f"{category}_decay") * (1 - self.importance_damping * self.importance)
        faded = math.exp(-rate * days) if self.decay else 1.0
        return min(1.0, self.importance * faded * (1 + self.recall_gain * recalls))
