"""Zep's temporal knowledge graph, after Rasmussen et al., arXiv:2501.13956.

Building the graph message by message, and searching it without a model.
"""

from collections import deque
from typing import Any, TypeVar

from pytest_memorybench.core.provider import oldest_first
from pytest_memorybench.core.types import Memory, Query
from pytest_memorybench.methods.shared.base import Contents, ModelMethod
from pytest_memorybench.methods.shared.index import Index, Vector, best, best_first, fused
from pytest_memorybench.methods.shared.messages import DatedTurn, without
from pytest_memorybench.methods.temporal_graph.building import Communities, Extraction
from pytest_memorybench.methods.temporal_graph.graph import Community, Entity, Graph, GraphFact, breadth_first
from pytest_memorybench.methods.temporal_graph.options import GraphOptions

Item = TypeVar("Item", GraphFact, Entity, Community)
Mentioned = TypeVar("Mentioned", GraphFact, Entity)


class TemporalGraph(ModelMethod):
    name = "temporal-graph"
    Options = GraphOptions
    options: GraphOptions

    def __init__(self, namespace: str, **options: Any) -> None:
        super().__init__(namespace, **options)
        self.graph = Graph(self.embedder)
        self._communities = Communities(self.graph, self.model, self.options)
        self._earlier: deque[DatedTurn] = deque(maxlen=self.options.context_messages)
        self._since_rebuild = 0

    def write(self, messages: list[DatedTurn]) -> None:
        for message in messages:
            for entity in Extraction(self.graph, self.model, self.options, list(self._earlier), message).run():
                self._communities.admit(entity)
            self._earlier.append(message)
            self._since_rebuild += 1
            if self._since_rebuild >= self.options.rebuild_messages:
                self.ready()

    def ready(self) -> None:
        if self.options.communities and self._since_rebuild:
            self._communities.rebuild()
        self._since_rebuild = 0

    def read(self, query: Query, k: int) -> list[Memory]:
        """Facts, then summaries. A summary claims no sources: it would claim every turn that names its subject."""
        options, graph, vector = self.options, self.graph, self.embed(query.text)
        by_fact = self._rankings(graph.facts, query.text, vector, options.top_facts)
        by_entity = self._rankings(graph.entities, query.text, vector, options.top_entities)
        origins = [end for fact in fused(by_fact, options.rank_offset) for end in fact.ends]
        near_facts, near_entities = breadth_first(
            [*origins, *fused(by_entity, options.rank_offset)], options.graph_depth
        )
        facts = self._top(graph.facts, [*by_fact, near_facts], vector, options.top_facts)
        entities = self._top(graph.entities, [*by_entity, near_entities], vector, options.top_entities)
        by_community = self._rankings(graph.communities, query.text, vector, options.top_communities)
        communities = best(fused(by_community, options.rank_offset), options.top_communities)
        summaries = [(-rank, entity.text) for rank, entity in enumerate(entities) if entity.summary]
        summaries += [(-rank, community.text) for rank, community in enumerate(communities)]
        return [fact.memory for fact in facts] + [Memory(text) for text in best_first(summaries)]

    def forget(self, turn_id: str) -> None:
        self.graph.remove_episode(turn_id)
        self._earlier = deque(without(turn_id, self._earlier), self._earlier.maxlen)
        self._since_rebuild += 1
        self.ready()

    def memories(self) -> list[Memory]:
        summaries = [entity.text for entity in self.graph.entities if entity.summary]
        summaries += [community.text for community in self.graph.communities]
        return oldest_first(fact.memory for fact in self.graph.facts) + [Memory(text) for text in summaries]

    def describe(self) -> Contents:
        return {
            "Entities": [entity.text for entity in self.graph.entities],
            "Facts": [
                f"{fact.ends[0].name} -[{fact.relation}]- {fact.ends[1].name}: {fact.memory.text}"
                for fact in self.graph.facts
                if fact.ends
            ],
            "Messages kept whole": [fact.sentence for fact in self.graph.facts if not fact.ends],
            "Communities": [f"{len(each.members)} members: {each.text}" for each in self.graph.communities],
        }

    def _rankings(self, index: Index[Item], text: str, vector: Vector, wanted: int) -> list[list[Item]]:
        most = wanted * self.options.overfetch
        return [list(index.nearest(vector, most, self.options.min_cosine)), list(index.matching(text, most))]

    def _top(
        self, index: Index[Mentioned], rankings: list[list[Mentioned]], vector: Vector, wanted: int
    ) -> list[Mentioned]:
        most = wanted * self.options.overfetch
        found = list(fused([ranking[:most] for ranking in rankings], self.options.rank_offset))
        if self.options.rerank == "mentions":
            found.sort(key=lambda item: -item.mentions)
        elif self.options.rerank == "mmr":
            found = index.diverse(found, vector, self.options.mmr_relevance, wanted)
        return found[:wanted]
