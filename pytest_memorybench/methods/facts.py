"""A store of facts, written in each of the four ways that Recordari's LoCoMo study compares."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from pytest_memorybench.core.provider import oldest_first
from pytest_memorybench.core.types import Memory, Query
from pytest_memorybench.methods.shared import dates, replies
from pytest_memorybench.methods.shared.base import Contents, ModelMethod, ModelOptions, at_least, within
from pytest_memorybench.methods.shared.index import Index, best, fused
from pytest_memorybench.methods.shared.messages import DatedTurn, ids_of, in_batches, plain, transcript, without
from pytest_memorybench.methods.shared.steps import Step, dialogue

_FORM = (
    "List the lasting facts in the conversation. Write one on each line, with six cells, in this form:\n"
    "message numbers | a short label | when it happened, as YYYY-MM-DD, YYYY-MM or YYYY, or NONE | "
    "labels of related facts in your list, between commas, or NONE | why it matters, in a sentence with names | "
)
_OR_NONE = "\nReply NONE if there are no such facts."
PARAPHRASE = Step("paraphrase", f"{_FORM}the fact in your own words, with names and absolute dates{_OR_NONE}", 2048)
QUOTE = Step("quote", f"{_FORM}the speaker's exact words{_OR_NONE}", max_tokens=2048)


@dataclass(frozen=True)
class FactsOptions(ModelOptions):
    arm: Literal["raw", "extracted", "verbatim", "normalised"] = "extracted"
    batch_turns: int = at_least(1, default=4)
    top_nodes: int = 30
    rank_offset: float = 60.0
    expand: bool = True
    neighbour_weight: float = within(0, 1, default=0.8)

    @property
    def needs_model(self) -> bool:
        return self.arm != "raw"


@dataclass(eq=False)
class Node:
    description: str
    messages: list[DatedTurn]
    label: str = ""
    gloss: str = ""
    occurred: dates.DateRange | None = None
    neighbours: list["Node"] = field(default_factory=list)

    @property
    def memory(self) -> Memory:
        event = f"[event: {self.occurred.label}] " if self.occurred else ""
        return Memory(event + self.description, ids_of(self.messages), self.messages[0].time)


class Facts(ModelMethod):
    name = "facts"
    Options = FactsOptions
    options: FactsOptions

    def __init__(self, namespace: str, **options: Any) -> None:
        super().__init__(namespace, **options)
        self.nodes: Index[Node] = Index(self.embedder)
        self.counts.update(nodes=0, sessions_without_facts=0, dates_rewritten=0, dates_unresolved=0, misquotes=0)

    def write(self, messages: list[DatedTurn]) -> None:
        nodes = [Node(transcript(batch), batch) for batch in in_batches(messages, self.options.batch_turns)]
        if self.options.arm != "raw":
            step = PARAPHRASE if self.options.arm == "extracted" else QUOTE
            nodes = self.model.ask(step, lambda reply: _nodes(reply, messages), nodes, messages=dialogue(messages))
        for node in nodes:
            if node.label and self.options.arm != "extracted":
                self._attribute_quote(node)
            self._settle_dates(node)
        self.nodes.put_all(
            {node: "\n".join(filter(None, (node.label, node.gloss, node.description))) for node in nodes}
        )
        self.counts["nodes"] += len(nodes)
        self.counts["sessions_without_facts"] += not nodes

    def read(self, query: Query, k: int) -> list[Memory]:
        most = self.options.top_nodes
        rankings = [self.nodes.nearest(self.embed(query.text), most), self.nodes.matching(query.text, most)]
        hits = best(fused(rankings, self.options.rank_offset), most)
        scores = dict(hits)
        if self.options.expand:
            for hit, score in hits.items():
                for neighbour in hit.neighbours:
                    scores[neighbour] = max(scores.get(neighbour, 0.0), score * self.options.neighbour_weight)
        return [node.memory for node in best(scores, k)]

    def forget(self, turn_id: str) -> None:
        gone = self.nodes.remove_all(lambda node: turn_id in ids_of(node.messages))
        for node in self.nodes:
            node.neighbours = [other for other in node.neighbours if other not in gone]
        # A node without a label is a batch of turns as they were said, whose other turns stay.
        rests = [rest for node in gone if not node.label and (rest := without(turn_id, node.messages))]
        self.nodes.put_all({Node(transcript(rest), rest): transcript(rest) for rest in rests})

    def memories(self) -> list[Memory]:
        return oldest_first(node.memory for node in self.nodes)

    def describe(self) -> Contents:
        return {
            "Nodes": [f"{node.label}: {node.memory.text}" if node.label else node.memory.text for node in self.nodes],
            "Edges": [
                f"{node.label}: {', '.join(other.label for other in node.neighbours)}"
                for node in self.nodes
                if node.neighbours
            ],
        }

    def _attribute_quote(self, node: Node) -> None:
        """Name the speaker. Words that nobody said give way to the cited messages."""
        quote = plain(node.description)
        said_in = [message for message in node.messages if quote and quote in plain(message.text)]
        if not said_in:
            node.description = transcript(node.messages)
            self.counts["misquotes"] += 1
            return
        speaker = f"{said_in[0].turn.speaker}: "
        node.description = speaker + node.description.strip('"').removeprefix(speaker)
        node.messages = said_in[:1]

    def _settle_dates(self, node: Node) -> None:
        if self.options.arm == "normalised" and node.occurred:
            rewritten = dates.with_absolute_date(node.description, node.occurred)
            self.counts["dates_rewritten"] += rewritten != node.description
            node.description = rewritten
        self.counts["dates_unresolved"] += dates.RELATIVE.search(node.description) is not None


def _nodes(reply: str, messages: Sequence[DatedTurn]) -> list[Node]:
    related = {
        Node(description, cited, label, gloss, replies.period(when)): set(map(plain, links.split(",")))
        for cited, (label, when, links, gloss, description) in replies.cited_rows(reply, 6, messages)
    }
    for node in related:
        node.neighbours = [
            other
            for other in related
            if other is not node and (plain(other.label) in related[node] or plain(node.label) in related[other])
        ]
    return list(related)
