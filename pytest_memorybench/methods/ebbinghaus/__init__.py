"""Memories that fade unless they are used, after the design of YourMemory (sachitrafa/YourMemory).

Writing, recalling and pruning. No language model is called.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import Any

from pytest_memorybench.core.provider import oldest_first
from pytest_memorybench.core.types import Memory, Query
from pytest_memorybench.methods.ebbinghaus import wording
from pytest_memorybench.methods.ebbinghaus.options import EbbinghausOptions
from pytest_memorybench.methods.shared.base import Contents, Method
from pytest_memorybench.methods.shared.index import Index, Vector, best
from pytest_memorybench.methods.shared.language import only_asks, sentences
from pytest_memorybench.methods.shared.messages import DatedTurn, ids_of, plain, seconds_between, without
from pytest_memorybench.models.base import Embedder

_DAY = 86_400


@dataclass(eq=False)
class Trace:
    text: str
    # The messages whose words the text holds.
    messages: list[DatedTurn]
    category: str
    accessed: datetime | None
    # How many days had had a session by then.
    accessed_day: int
    recalls: int = 0
    edges: dict["Trace", float] = field(default_factory=dict)

    @property
    def created(self) -> datetime | None:
        return self.messages[0].time

    @property
    def memory(self) -> Memory:
        return Memory(self.text, ids_of(self.messages), self.created)


class Traces(Index[Trace]):
    def __init__(self, embedder: Embedder, options: EbbinghausOptions) -> None:
        super().__init__(embedder)
        self._options = options
        self._names: dict[Trace, list[tuple[str, ...]]] = {}

    def store(self, trace: Trace) -> None:
        """Add a trace, or renew one whose text has changed, and link it."""
        options = self._options
        self.put(trace, trace.text)
        near = self.nearest(self.vector(trace), options.links + 1, options.link_cosine)
        for other in [other for other in near if other is not trace][: options.links]:
            _connect(trace, other, near[other] * options.link_weight)
        if options.entity_edges:
            self._names.pop(trace, None)
            # Names match when their first two words do, so that a short form finds the long one.
            keys = [name[:2] for message in trace.messages for name in _names_in(message)]
            for key in keys:
                sharing = [other for other in reversed(self._names) if key in self._names[other]]
                for other in sharing[: options.entity_links]:
                    _connect(trace, other, options.entity_weight)
            self._names[trace] = list(dict.fromkeys(keys))

    def forget(self, trace: Trace) -> None:
        self.remove(trace)
        self._names.pop(trace, None)
        for other in trace.edges:
            del other.edges[trace]

    def walk(self, seeds: Iterable[Trace]) -> dict[Trace, float]:
        """What lies within reach of the seeds, each with the product of the weights on its best path."""
        reached = frontier = dict.fromkeys(seeds, 1.0)
        starts = set(reached)
        for _ in range(self._options.hops):
            further: dict[Trace, float] = {}
            for trace, so_far in frontier.items():
                for other, weight in trace.edges.items():
                    if so_far * weight > max(reached.get(other, 0.0), further.get(other, 0.0)):
                        further[other] = so_far * weight
            reached, frontier = reached | further, further
        return {trace: weight for trace, weight in reached.items() if trace not in starts}


def _names_in(message: DatedTurn) -> list[tuple[str, ...]]:
    return wording.names(message.turn.speaker) + wording.names(message.turn.text)


def _connect(one: Trace, other: Trace, weight: float) -> None:
    one.edges[other] = other.edges[one] = max(weight, one.edges.get(other, 0.0))


class Ebbinghaus(Method):
    name = "ebbinghaus"
    Options = EbbinghausOptions
    options: EbbinghausOptions

    def __init__(self, namespace: str, **options: Any) -> None:
        super().__init__(namespace, **options)
        self.traces = Traces(self.embedder, self.options)
        self._active_days: set[date] = set()
        self.counts.update(questions_rejected=0, replaced=0, repeated=0, extended=0, pruned=0, folded=0)

    def write(self, messages: list[DatedTurn]) -> None:
        if self.now and self.now.date() not in self._active_days:
            self._active_days.add(self.now.date())
            if self.options.prune:
                self._prune()
        kept = [each for each in messages if not (self.options.reject_questions and only_asks(each.turn.text))]
        self.counts["questions_rejected"] += len(messages) - len(kept)
        for message, vector in zip(kept, self.embedder.embed([message.text for message in kept]), strict=True):
            self._remember(message, vector)

    def read(self, query: Query, k: int) -> list[Memory]:
        options, now, vector = self.options, query.time or self.now, self.embed(query.text)
        cosines = self.traces.nearest(vector, floor=options.hit_cosine)
        cosines = cosines or self.traces.nearest(vector, floor=options.weak_hit_cosine)
        keyword_weight = options.keyword_weight if options.keywords else 0.0
        bm25 = self.traces.matching(query.text) if keyword_weight else {}
        scores = {
            trace: keyword_weight * (1 - 1 / (bm25.get(trace, 0.0) + 1)) + (1 - keyword_weight) * cosine
            for trace, cosine in cosines.items()
        }
        if options.graph:
            for trace, weight in self.traces.walk(best(scores, options.seeds)).items():
                reach = (1 - keyword_weight) * min(weight, options.max_path_weight)
                scores.setdefault(trace, reach * self.strength(trace, now))
        if options.time_boost and (days := wording.window_days(query.text)):
            for trace in scores:
                scores[trace] += options.window_boost * _within_days(trace.created, now, days)
        found = list(best(scores, k))
        if options.learn_from_searches:
            self._recall([trace for trace in found if cosines.get(trace, -1.0) >= options.recall_cosine], now)
        return [trace.memory for trace in found]

    def forget(self, turn_id: str) -> None:
        for trace in [trace for trace in self.traces if turn_id in ids_of(trace.messages)]:
            self.traces.forget(trace)
            if rest := without(turn_id, trace.messages):
                remade = replace(trace, text=rest[0].text, messages=rest[:1], edges={})
                for message in rest[1:]:
                    _note_repeat(remade, [message])
                    _extend(remade, message)
                self.traces.store(remade)

    def memories(self) -> list[Memory]:
        return oldest_first(trace.memory for trace in self.traces)

    def describe(self) -> Contents:
        return {
            "Memories": [
                f"strength {self.strength(trace, self.now):.2f}, {trace.category}, {trace.recalls} recalls, "
                f"{len(trace.edges)} edges: {trace.text}"
                for trace in self.traces
            ]
        }

    def strength(self, trace: Trace, now: datetime | None) -> float:
        return self.options.strength(trace.category, seconds_between(trace.accessed, now) / _DAY, trace.recalls)

    def _remember(self, message: DatedTurn, vector: Vector) -> None:
        options = self.options
        category = wording.category(message.turn.text) if options.category == "auto" else options.category
        nearest = self.traces.nearest(vector, 1, options.related_cosine) if options.consolidate else {}
        if not nearest:
            self.traces.store(Trace(message.text, [message], category, self.now, len(self._active_days)))
            return
        ((trace, cosine),) = nearest.items()
        self._touch(trace, self.now)
        if wording.opposed(message.turn.text, trace.text):
            trace.text, trace.messages, trace.category = message.text, [message], category
            self.counts["replaced"] += 1
        elif cosine >= options.duplicate_cosine:
            _note_repeat(trace, [message])
            self.counts["repeated"] += 1
            return
        else:
            _extend(trace, message)
            self.counts["extended"] += 1
        self.traces.store(trace)

    def _touch(self, trace: Trace, now: datetime | None) -> None:
        if self.options.reinforce:
            trace.recalls += 1
            trace.accessed, trace.accessed_day = now, len(self._active_days)

    def _recall(self, traces: list[Trace], now: datetime | None) -> None:
        for trace in traces:
            self._touch(trace, now)
        for neighbour in {other for trace in traces for other in trace.edges}.difference(traces):
            neighbour.recalls += self.options.reinforce

    def _prune(self) -> None:
        """Delete weak traces. Only days with a session count, so that a holiday does not empty the memory."""
        options, today = self.options, len(self._active_days)
        strong = {
            trace
            for trace in self.traces
            if options.strength(trace.category, today - trace.accessed_day, trace.recalls) >= options.prune_strength
        }
        for trace in list(self.traces):
            if trace not in strong and not (options.graph and strong.intersection(trace.edges)):
                self.traces.forget(trace)
                self.counts["pruned"] += 1
        if options.consolidate:
            self._fold_duplicates()

    def _fold_duplicates(self) -> None:
        kept: set[Trace] = set()
        for trace in list(self.traces):
            near = self.traces.nearest(self.traces.vector(trace), 2, self.options.fold_cosine)
            if twin := next((other for other in near if other in kept), None):
                twin.recalls += trace.recalls
                _note_repeat(twin, trace.messages)
                self.traces.forget(trace)
                self.counts["folded"] += 1
            else:
                kept.add(trace)


def _note_repeat(trace: Trace, messages: list[DatedTurn]) -> None:
    """Add near-duplicates as sources, but only those whose exact words the trace holds."""
    trace.messages += [message for message in messages if plain(message.text) in plain(trace.text)]


def _extend(trace: Trace, message: DatedTurn) -> None:
    if new := [sentence for sentence in sentences(message.turn.text) if plain(sentence) not in plain(trace.text)]:
        trace.text += "\n" + DatedTurn(replace(message.turn, text=" ".join(new)), message.time).text
        trace.messages.append(message)


def _within_days(then: datetime | None, now: datetime | None, days: int) -> bool:
    """Whether `then` is at most so many calendar days before `now`."""
    return then is not None and now is not None and (now.date() - then.date()).days <= days
