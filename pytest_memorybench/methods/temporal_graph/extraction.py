"""From one message to entities and facts, each resolved against what the graph already holds."""

from collections.abc import Sequence
from datetime import datetime

from pytest_memorybench.methods.shared import replies
from pytest_memorybench.methods.shared.messages import Message, dialogue, numbered, plain, quoted
from pytest_memorybench.methods.shared.steps import Model
from pytest_memorybench.methods.temporal_graph import steps
from pytest_memorybench.methods.temporal_graph.graph import Entity, Fact, Graph, settle_contradiction
from pytest_memorybench.methods.temporal_graph.options import GraphOptions


class Extraction:
    def __init__(
        self, graph: Graph, model: Model, options: GraphOptions, earlier: Sequence[Message], message: Message
    ) -> None:
        self._graph = graph
        self._model = model
        self._options = options
        self._message = message
        self._shown = {"earlier_messages": dialogue(earlier), "current_message": dialogue([message])}

    def run(self) -> list[Entity]:
        """Add the message to the graph, and return the entities that it mentions."""
        names = self._model.ask(steps.ENTITIES, replies.phrases, None, **self._shown)
        entities = list(dict.fromkeys(map(self._resolve_entity, self._completed(names or []))))
        facts = None if names is None else self._facts(entities)
        if facts is None:
            self._graph.link(Fact((), "", self._message.text, [self._message]))
        for fact in facts or []:
            self._resolve_fact(fact)
        return entities

    def _completed(self, names: list[str]) -> list[str]:
        names = [self._message.turn.speaker, *names]
        if self._options.reflect:
            names += self._model.ask(steps.MISSED, replies.phrases, [], **self._shown, entities=numbered(names))
        return list({plain(name): name for name in names}.values())

    def _resolve_entity(self, name: str) -> Entity:
        new = Entity(name, self._model.ask(steps.DESCRIBE, replies.prose, "", **self._shown, entity=quoted(name)))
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
            steps.SAME_ENTITY, same, None, **self._shown, known_entities=known, new_entity=quoted(new.text)
        )

    def _folded(self, old: str, new: str) -> str:
        if not old or not new or old == new:
            return old or new
        return self._model.ask(steps.FOLD, replies.prose, old, summaries=numbered([old, new]))

    def _facts(self, entities: list[Entity]) -> list[Fact] | None:
        def facts(reply: str) -> list[Fact]:
            rows = [
                ((*replies.chosen(source, entities), *replies.chosen(target, entities)), relation, sentence)
                for source, relation, target, sentence in replies.rows(reply, 4)
            ]
            return [Fact(*row, [self._message]) for row in rows if len(row[0]) == len(set(row[0])) == 2]

        if len(entities) < 2:
            return []
        names = numbered(entity.name for entity in entities)
        return self._model.ask(steps.RELATIONS, facts, None, **self._shown, entities=names)

    def _resolve_fact(self, new: Fact) -> None:
        undated: tuple[datetime | None, datetime | None] = (None, None)
        new.valid_at, new.invalid_at = self._model.ask(
            steps.DATES, _interval, undated, **self._shown, fact=quoted(new.sentence)
        )
        same_pair = [fact for fact in new.ends[0].facts if set(fact.ends) == set(new.ends)]
        same = [fact for fact in same_pair if plain(fact.sentence) == plain(new.sentence)]
        contradicted: list[Fact] = []
        if not any(_repeats(new, fact) for fact in same):
            same, contradicted = self._compare(new, same_pair)
        kept = next((fact for fact in same if fact in same_pair and _repeats(new, fact)), new)
        if kept is new:
            self._graph.link(new)
        elif self._message not in kept.episodes:
            kept.episodes.append(self._message)
        for fact in contradicted:
            settle_contradiction(kept, fact, self._message.time)

    def _compare(self, new: Fact, same_pair: list[Fact]) -> tuple[list[Fact], list[Fact]]:
        def verdicts(reply: str) -> tuple[list[Fact], list[Fact]]:
            same, contradicted = replies.labelled(reply, "Same", "Contradicted")
            return replies.chosen(same, known), replies.chosen(contradicted, known)

        most = self._options.fact_candidates
        related = [fact for fact in self._graph.facts.search(new.sentence, most, self._options.min_cosine) if fact.ends]
        known = list(dict.fromkeys(same_pair[::-1][:most] + related))
        if not known:
            return [], []
        shown = numbered(fact.sentence for fact in known)
        return self._model.ask(steps.COMPARE, verdicts, ([], []), known_facts=shown, new_fact=quoted(new.sentence))


def _repeats(new: Fact, old: Fact) -> bool:
    """What comes true again after it has ended is a new fact, not a repeat."""
    return old.invalid_at is None or new.valid_at is None or new.valid_at < old.invalid_at


def _interval(reply: str) -> tuple[datetime | None, datetime | None]:
    start, end = map(replies.period, replies.labelled(reply, "From", "Until"))
    return start.start if start else None, end.start if end else None
