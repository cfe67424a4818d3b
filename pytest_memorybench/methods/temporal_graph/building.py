"""Building the graph with a model: entities and facts from each message, and communities of linked entities."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime

from pytest_memorybench.methods.shared import replies
from pytest_memorybench.methods.shared.messages import DatedTurn, plain
from pytest_memorybench.methods.shared.steps import Model, Step, dialogue, numbered, quoted
from pytest_memorybench.methods.temporal_graph.graph import Community, Entity, Graph, GraphFact, settle_contradiction
from pytest_memorybench.methods.temporal_graph.options import GraphOptions
from pytest_memorybench.support.grouping import grouped

ENTITIES = Step(
    "entities",
    "Name the people, places, things and activities that the current message mentions, between commas. Leave out "
    "dates and pronouns. The earlier messages are only context. Reply NONE if there are none.",
    max_tokens=128,
)
MISSED = Step(
    "missed",
    "Name any people, places, things or activities in the current message that the list of entities lacks, "
    "between commas. Reply NONE if it lacks none.",
    max_tokens=96,
)
DESCRIBE = Step("describe", "Say in one or two sentences what the messages tell about the entity.", max_tokens=128)
SAME_ENTITY = Step(
    "same-entity",
    "Is the new entity the very same as one of the known entities, perhaps under another name? If not, reply NONE. "
    "If so, reply with one line, in this form:\nthat entity's number | the fullest name for it",
    max_tokens=48,
)
FOLD = Step("fold", "Combine the summaries into one of at most 100 words, keeping what matters most.")
RELATIONS = Step(
    "relations",
    "List the facts in the current message that link two of the entities. Write one on each line, in this form:\n"
    "one entity's number | the relation, in a word or two | the other entity's number | the fact, as a sentence "
    "with names\nReply NONE if there are none.",
    max_tokens=512,
)
DATES = Step(
    "dates",
    "By the message and its date, when did the fact become true, and when did it stop being true? What is said in "
    "the present tense starts on the message's date. Guess nothing. Give each as YYYY-MM-DD, YYYY-MM, YYYY or NONE, "
    "in two lines:\nFrom: the start\nUntil: the end",
    max_tokens=48,
)
COMPARE = Step(
    "compare",
    "Which known facts say the same as the new fact, and which cannot be true at the same time as it? "
    "Reply with two lines:\nSame: their numbers, or NONE\nContradicted: their numbers, or NONE",
    max_tokens=64,
)
NAME = Step("name", "Give a few keywords, between commas, for what the summary is about.", max_tokens=48)


class Extraction:
    def __init__(
        self, graph: Graph, model: Model, options: GraphOptions, earlier: Sequence[DatedTurn], message: DatedTurn
    ) -> None:
        self._graph = graph
        self._model = model
        self._options = options
        self._message = message
        self._shown = {"earlier_messages": dialogue(earlier), "current_message": dialogue([message])}

    def run(self) -> list[Entity]:
        """Add the message to the graph, and return the entities that it mentions."""
        names = self._model.ask(ENTITIES, replies.phrases, None, **self._shown)
        entities = list(dict.fromkeys(map(self._resolve_entity, self._completed(names or []))))
        facts = None if names is None else self._facts(entities)
        if facts is None:
            self._graph.link(GraphFact((), "", self._message.text, [self._message]))
        for fact in facts or []:
            self._resolve_fact(fact)
        return entities

    def _completed(self, names: list[str]) -> list[str]:
        names = [self._message.turn.speaker, *names]
        if self._options.reflect:
            names += self._model.ask(MISSED, replies.phrases, [], **self._shown, entities=numbered(names))
        return list({plain(name): name for name in names}.values())

    def _resolve_entity(self, name: str) -> Entity:
        new = Entity(name, self._model.ask(DESCRIBE, replies.prose, "", **self._shown, entity=quoted(name)))
        known, name = self._identify(new) or (new, name)
        if known is not new:
            known.name, known.summary = name, self._folded(known.summary, new.summary)
            known.mentions += 1
        known.episodes.append(self._message)
        self._graph.entities.put(known, known.name)
        return known

    def _identify(self, new: Entity) -> tuple[Entity, str] | None:
        """The known entity that this one is, and the best name for it."""

        def same(reply: str) -> tuple[Entity, str] | None:
            return next(((named[0], name) for named, (name,) in replies.cited_rows(reply, 2, candidates)), None)

        most = self._options.entity_candidates
        candidates = self._graph.entities.search(new.name, most, self._options.min_cosine)
        namesake = next(
            ((each, each.name) for each in self._graph.entities if plain(each.name) == plain(new.name)), None
        )
        if namesake or not candidates:
            return namesake
        known = numbered(candidate.text for candidate in candidates)
        return self._model.ask(
            SAME_ENTITY, same, None, **self._shown, known_entities=known, new_entity=quoted(new.text)
        )

    def _folded(self, old: str, new: str) -> str:
        if not old or not new or old == new:
            return old or new
        return self._model.ask(FOLD, replies.prose, old, summaries=numbered([old, new]))

    def _facts(self, entities: list[Entity]) -> list[GraphFact] | None:
        def facts(reply: str) -> list[GraphFact]:
            rows = [
                ((*replies.chosen(source, entities), *replies.chosen(target, entities)), relation, sentence)
                for source, relation, target, sentence in replies.rows(reply, 4)
            ]
            return [GraphFact(*row, [self._message]) for row in rows if len(row[0]) == len(set(row[0])) == 2]

        if len(entities) < 2:
            return []
        names = numbered(entity.name for entity in entities)
        return self._model.ask(RELATIONS, facts, None, **self._shown, entities=names)

    def _resolve_fact(self, new: GraphFact) -> None:
        undated: tuple[datetime | None, datetime | None] = (None, None)
        new.valid_at, new.invalid_at = self._model.ask(
            DATES, _interval, undated, **self._shown, fact=quoted(new.sentence)
        )
        same_pair = [fact for fact in new.ends[0].facts if set(fact.ends) == set(new.ends)]
        same = [fact for fact in same_pair if plain(fact.sentence) == plain(new.sentence)]
        contradicted: list[GraphFact] = []
        if not any(_repeats(new, fact) for fact in same):
            same, contradicted = self._compare(new, same_pair)
        kept = next((fact for fact in same if fact in same_pair and _repeats(new, fact)), new)
        if kept is new:
            self._graph.link(new)
        elif self._message not in kept.episodes:
            kept.episodes.append(self._message)
        for fact in contradicted:
            settle_contradiction(kept, fact)

    def _compare(self, new: GraphFact, same_pair: list[GraphFact]) -> tuple[list[GraphFact], list[GraphFact]]:
        def verdicts(reply: str) -> tuple[list[GraphFact], list[GraphFact]]:
            same, contradicted = replies.labelled(reply, "Same", "Contradicted")
            return replies.chosen(same, known), replies.chosen(contradicted, known)

        most = self._options.fact_candidates
        related = [fact for fact in self._graph.facts.search(new.sentence, most, self._options.min_cosine) if fact.ends]
        known = list(dict.fromkeys(same_pair[::-1][:most] + related))
        if not known:
            return [], []
        shown = numbered(fact.sentence for fact in known)
        return self._model.ask(COMPARE, verdicts, ([], []), known_facts=shown, new_fact=quoted(new.sentence))


def _repeats(new: GraphFact, old: GraphFact) -> bool:
    """What comes true again after it has ended is a new fact, not a repeat."""
    return old.invalid_at is None or new.valid_at is None or new.valid_at < old.invalid_at


def _interval(reply: str) -> tuple[datetime | None, datetime | None]:
    start, end = map(replies.period, replies.labelled(reply, "From", "Until"))
    return start.start if start else None, end.start if end else None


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
            self._model.ask(NAME, replies.phrases, founders, summary=quoted(community.summary)) or founders
        )
        self._graph.communities.put(community, community.name)

    def _fold(self, summaries: Sequence[str]) -> str:
        if len(summaries) == 1:
            return summaries[0]
        return self._model.ask(FOLD, replies.prose, summaries[0], summaries=numbered(summaries))
