"""Groups of closely linked entities, each with a summary."""

from collections import Counter
from collections.abc import Iterable, Sequence

from pytest_memorybench.methods.shared import replies
from pytest_memorybench.methods.shared.messages import numbered, quoted
from pytest_memorybench.methods.shared.steps import Model
from pytest_memorybench.methods.temporal_graph import steps
from pytest_memorybench.methods.temporal_graph.graph import Community, Entity, Graph
from pytest_memorybench.methods.temporal_graph.options import GraphOptions
from pytest_memorybench.support.grouping import grouped


def propagate_labels(entities: Iterable[Entity], rounds: int) -> list[list[Entity]]:
    """Each entity takes the label that most of its edges lead to, the oldest on a tie, until none changes."""
    labels = {entity: label for label, entity in enumerate(entities) if entity.neighbours}
    for _ in range(rounds):
        before = dict(labels)
        for entity in labels:
            votes = Counter(labels[neighbour] for neighbour in entity.neighbours)
            labels[entity] = max(sorted(votes), key=votes.__getitem__)
        if labels == before:
            break
    return list(grouped(labels, labels.__getitem__).values())


class Communities:
    def __init__(self, graph: Graph, model: Model, options: GraphOptions) -> None:
        self._graph = graph
        self._model = model
        self._options = options
        self._home: dict[Entity, Community] = {}

    def rebuild(self) -> None:
        for community in list(self._graph.communities):
            self._graph.communities.remove(community)
        self._home = {}
        for members in propagate_labels(self._graph.entities, self._options.propagation_rounds):
            community = Community(members)
            self._home |= dict.fromkeys(members, community)
            self._summarise(community, [member.text for member in members])

    def admit(self, entity: Entity) -> None:
        """Between rebuilds, a newcomer joins the community that most of its neighbours are in."""
        votes = Counter(self._home[neighbour] for neighbour in entity.neighbours if neighbour in self._home)
        if votes and entity not in self._home:
            community = self._home[entity] = votes.most_common(1)[0][0]
            community.members.append(entity)
            self._summarise(community, [community.summary, entity.text])

    def _summarise(self, community: Community, summaries: Sequence[str]) -> None:
        size = self._options.summaries_per_fold
        while len(summaries) > 1:
            summaries = [self._fold(summaries[start : start + size]) for start in range(0, len(summaries), size)]
        community.summary = summaries[0]
        founders = [member.name for member in community.members[:size]]
        community.name = ", ".join(
            self._model.ask(steps.NAME, replies.phrases, founders, summary=quoted(community.summary)) or founders
        )
        self._graph.communities.put(community, community.name)

    def _fold(self, summaries: Sequence[str]) -> str:
        if len(summaries) == 1:
            return summaries[0]
        return self._model.ask(steps.FOLD, replies.prose, summaries[0], summaries=numbered(summaries))
