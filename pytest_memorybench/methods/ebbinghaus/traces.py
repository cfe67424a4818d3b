"""The stored memories and the weighted edges between them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from pytest_memorybench.core.types import Memory
from pytest_memorybench.methods.ebbinghaus import wording
from pytest_memorybench.methods.ebbinghaus.options import EbbinghausOptions
from pytest_memorybench.methods.shared.index import Index
from pytest_memorybench.methods.shared.messages import Message, ids_of
from pytest_memorybench.models.base import Embedder


@dataclass(eq=False)
class Trace:
    text: str
    # The messages whose words the text holds.
    messages: list[Message]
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


def _names_in(message: Message) -> list[tuple[str, ...]]:
    return wording.names(message.turn.speaker) + wording.names(message.turn.text)


def _connect(one: Trace, other: Trace, weight: float) -> None:
    one.edges[other] = other.edges[one] = max(weight, one.edges.get(other, 0.0))
