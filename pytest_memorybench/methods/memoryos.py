"""MemoryOS, after Kang et al., "Memory OS of AI Agent" (2025).

Three tiers: recent exchanges, topic segments ranked by heat, and facts extracted from hot segments.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pytest_memorybench.core.provider import oldest_first
from pytest_memorybench.core.types import Memory, Query
from pytest_memorybench.methods.shared import replies
from pytest_memorybench.methods.shared.base import Contents, ModelMethod, ModelOptions, at_least, within
from pytest_memorybench.methods.shared.index import Index, Vector, best, best_first
from pytest_memorybench.methods.shared.messages import DatedTurn, ids_of, seconds_between, transcript, without
from pytest_memorybench.methods.shared.steps import Step, dialogue, quoted
from pytest_memorybench.models.base import UnusableReply

CONTINUES = Step(
    "continues", "Does the new exchange carry on the conversation that is summarised? Reply YES or NO.", max_tokens=8
)
CHAIN = Step(
    "chain",
    "Summarise the conversation in one or two sentences, using the earlier summary and the new exchange.",
    max_tokens=128,
)
KEYWORDS = Step("keywords", "List the main keywords of the text, no more than asked for, between commas.", 48)
TOPIC = Step("topic", "These messages share a topic. Summarise them in at most three sentences.", max_tokens=192)
TRAITS = Step(
    "traits",
    "Bring the user's profile up to date from the messages. Cover personality and needs, what the user expects of "
    "an assistant, and interests. Keep what still holds, and add only what the messages show. "
    "Reply with the whole profile, in at most 150 words.",
    max_tokens=384,
)
KNOWLEDGE = Step(
    "knowledge",
    "List the lasting facts that the messages give about the user, and about the agent, who is the other speaker. "
    "Use names. Write one on each line, in this form:\n"
    "message numbers | USER or AGENT | the fact\n"
    "Reply NONE if there are none.",
    max_tokens=768,
)


@dataclass(frozen=True)
class MemoryOSOptions(ModelOptions):
    short_term_pages: int = 7
    max_segments: int = at_least(1, default=200)
    max_knowledge: int = 100
    keywords: int = at_least(1, default=3)
    join_score: float = within(-1, 2, default=0.6)
    visit_weight: float = 1.0
    page_weight: float = 1.0
    recency_weight: float = 1.0
    recency_seconds: float = at_least(1, default=1e7)
    promotion_heat: float = 5.0
    top_segments: int = 5
    top_pages: int = 10
    top_knowledge: int = 10
    learn_from_searches: bool = False


@dataclass(eq=False)
class Chain:
    summary: str = ""


@dataclass(eq=False)
class Page:
    messages: list[DatedTurn]
    chain: Chain

    @property
    def memory(self) -> Memory:
        context = f"\n(Context: {self.chain.summary})" if self.chain.summary else ""
        return Memory(transcript(self.messages) + context, ids_of(self.messages), self.messages[0].time)


@dataclass(eq=False)
class Segment:
    accessed: datetime | None
    summary: str = ""
    keywords: set[str] = field(default_factory=set)
    pages: list[Page] = field(default_factory=list)
    unanalysed: list[Page] = field(default_factory=list)
    visits: int = 0


class MemoryOS(ModelMethod):
    name = "memoryos"
    Options = MemoryOSOptions
    options: MemoryOSOptions

    def __init__(self, namespace: str, **options: Any) -> None:
        super().__init__(namespace, **options)
        self.short_term: list[Page] = []
        self.segments: Index[Segment] = Index(self.embedder)
        self.knowledge: dict[str, Index[Memory]] = {"user": Index(self.embedder), "agent": Index(self.embedder)}
        self.traits = ""
        self._pages: Index[Page] = Index(self.embedder)
        self._chain: Chain | None = None
        self._user: str | None = None
        self.counts.update(promotions=0, evictions=0)

    def write(self, messages: list[DatedTurn]) -> None:
        if self._user is None:
            self._user = next((each for each in messages if each.turn.role == "user"), messages[0]).turn.speaker
        for exchange in _exchanges(messages, self._user):
            page = Page(exchange, self._extend_chain(exchange))
            self._pages.put(page, transcript(exchange))
            self.short_term.append(page)
            if len(self.short_term) > self.options.short_term_pages:
                self._file(self.short_term.pop(0))

    def read(self, query: Query, k: int) -> list[Memory]:
        """The paper says what is retrieved but gives no order, so it is ordered by similarity to the question."""
        vector = self.embed(query.text)
        closeness = self._pages.nearest(vector)
        segments = self._visit(query, vector)
        filed = best({page: closeness[page] for segment in segments for page in segment.pages}, self.options.top_pages)
        found = [(closeness[page], page.memory) for page in (*filed, *self.short_term)]
        for queue in self.knowledge.values():
            found += [(score, fact) for fact, score in queue.nearest(vector, self.options.top_knowledge).items()]
        if self.traits:
            found.append((float(self.embed(self.traits) @ vector), self._profile()))
        return best_first(found)

    def forget(self, turn_id: str) -> None:
        for page in self._pages.remove_all(lambda page: turn_id in ids_of(page.messages)):
            page.messages, page.chain.summary = without(turn_id, page.messages), ""
            if page.messages:
                self._pages.put(page, transcript(page.messages))
        for pages in (self.short_term, *(held for each in self.segments for held in (each.pages, each.unanalysed))):
            pages[:] = [page for page in pages if page.messages]
        self.segments.remove_all(lambda segment: not segment.pages)
        for queue in self.knowledge.values():
            queue.remove_all(lambda fact: turn_id in fact.sources)

    def memories(self) -> list[Memory]:
        facts = [fact for queue in self.knowledge.values() for fact in queue]
        summaries = [Memory(segment.summary) for segment in self.segments]
        profile = [self._profile()] if self.traits else []
        return oldest_first([*(page.memory for page in self._pages), *facts, *summaries, *profile])

    def describe(self) -> Contents:
        return {
            "Short-term pages": [transcript(page.messages) for page in self.short_term],
            "Mid-term segments": [
                f"heat {self.heat(segment):.2f}, {len(segment.pages)} pages, "
                f"keywords [{', '.join(sorted(segment.keywords))}]: {segment.summary}"
                for segment in self.segments
            ],
            "User facts": [fact.text for fact in self.knowledge["user"]],
            "Agent facts": [fact.text for fact in self.knowledge["agent"]],
            "User traits": [self.traits] if self.traits else [],
        }

    def heat(self, segment: Segment) -> float:
        recency = math.exp(-seconds_between(segment.accessed, self.now) / self.options.recency_seconds)
        return (
            self.options.visit_weight * segment.visits
            + self.options.page_weight * len(segment.unanalysed)
            + self.options.recency_weight * recency
        )

    def _profile(self) -> Memory:
        return Memory(f"Profile of {self._user}: {self.traits}")

    def _extend_chain(self, exchange: list[DatedTurn]) -> Chain:
        shown = dialogue(exchange)
        if self._chain is None or not self.model.ask(
            CONTINUES, replies.yes_or_no, False, summary=quoted(self._chain.summary), new_exchange=shown
        ):
            self._chain = Chain()
        earlier = self._chain.summary
        self._chain.summary = self.model.ask(
            CHAIN, replies.prose, earlier, earlier_summary=quoted(earlier), new_exchange=shown
        )
        return self._chain

    def _keywords(self, text: str) -> set[str]:
        most = self.options.keywords
        found: list[str] = self.model.ask(KEYWORDS, replies.phrases, [], how_many=str(most), text=quoted(text))
        return {keyword.casefold() for keyword in found[:most]}

    def _affinities(self, vector: Vector, keywords: set[str]) -> dict[Segment, float]:
        return {
            segment: cosine + len(keywords & segment.keywords) / max(1, len(keywords | segment.keywords))
            for segment, cosine in self.segments.nearest(vector).items()
        }

    def _file(self, page: Page) -> None:
        text = transcript(page.messages)
        keywords = self._keywords(text)
        closest = best(self._affinities(self._pages.vector(page), keywords), 1)
        segment = next((each for each in closest if closest[each] > self.options.join_score), Segment(self.now))
        segment.pages.append(page)
        segment.unanalysed.append(page)
        segment.keywords |= keywords
        segment.accessed = self.now
        shown = dialogue(_messages(segment.pages))
        segment.summary = self.model.ask(TOPIC, replies.prose, segment.summary or text, messages=shown)
        self.segments.put(segment, segment.summary)
        self._promote_hot_segments()
        if len(self.segments) > self.options.max_segments:
            self._evict(min(self.segments, key=self.heat))

    def _evict(self, segment: Segment) -> None:
        self.segments.remove(segment)
        for page in segment.pages:
            self._pages.remove(page)
        self.counts["evictions"] += 1

    def _promote_hot_segments(self) -> None:
        for segment in self.segments:
            if segment.unanalysed and self.heat(segment) > self.options.promotion_heat:
                self._learn(_messages(segment.unanalysed))
                segment.unanalysed = []
                self.counts["promotions"] += 1

    def _learn(self, messages: list[DatedTurn]) -> None:
        shown = {"user": quoted(self._user or ""), "messages": dialogue(messages)}
        self.traits = self.model.ask(TRAITS, replies.prose, self.traits, profile=quoted(self.traits), **shown)
        for owner, fact in self.model.ask(KNOWLEDGE, lambda reply: _knowledge(reply, messages), [], **shown):
            queue = self.knowledge[owner]
            queue.put(fact, fact.text)
            if len(queue) > self.options.max_knowledge:
                queue.remove(next(iter(queue)))

    def _visit(self, query: Query, vector: Vector) -> list[Segment]:
        if not self.segments:
            return []
        segments = list(best(self._affinities(vector, self._keywords(query.text)), self.options.top_segments))
        if self.options.learn_from_searches:
            for segment in segments:
                segment.visits += 1
                segment.accessed = query.time or self.now
            self._promote_hot_segments()
        return segments


def _exchanges(messages: Sequence[DatedTurn], user: str) -> Iterator[list[DatedTurn]]:
    """A turn of the user's with the reply to it. Any other turn stands alone."""
    waiting = list(reversed(messages))
    while waiting:
        exchange = [waiting.pop()]
        if exchange[0].turn.speaker == user and waiting and waiting[-1].turn.speaker != user:
            exchange.append(waiting.pop())
        yield exchange


def _messages(pages: Sequence[Page]) -> list[DatedTurn]:
    return [message for page in pages for message in page.messages]


def _knowledge(reply: str, messages: Sequence[DatedTurn]) -> list[tuple[str, Memory]]:
    found = [
        (owner.lower(), Memory(fact, ids_of(cited), cited[0].time))
        for cited, (owner, fact) in replies.cited_rows(reply, 3, messages)
    ]
    if any(owner not in ("user", "agent") for owner, _ in found):
        raise UnusableReply("expected USER or AGENT in the second cell")
    return found
