"""Nemori, after Nan et al., "Nemori: Self-Organizing Agent Memory Inspired by Cognitive Science" (2025).

Groups messages into episodes, predicts each episode, and stores the facts that the prediction missed.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from pytest_memorybench.core.provider import oldest_first
from pytest_memorybench.core.types import Memory, Query
from pytest_memorybench.methods.shared import replies
from pytest_memorybench.methods.shared.base import Contents, ModelMethod, ModelOptions, at_least, cosine
from pytest_memorybench.methods.shared.index import Index, best_first
from pytest_memorybench.methods.shared.messages import (
    DatedTurn,
    ids_of,
    in_batches,
    plain,
    seconds_between,
    transcript,
    without,
)
from pytest_memorybench.methods.shared.steps import Step, dialogue, numbered, quoted
from pytest_memorybench.models.base import UnusableReply

_EPISODE_FORM = (
    "Write in the third person, with names, and keep every concrete detail. After each relative date, such as "
    '"yesterday", give the absolute date in brackets. Reply with these three lines:\n'
    "Title: a few words\nTime: when it happened, as YYYY-MM-DD, or NONE\nStory: the account"
)
_STATEMENT_FORM = (
    "Keep only what is lasting, specific and useful later. Each fact must stand alone, with names and without "
    "dates. Write one on each line, in this form:\nmessage numbers | the fact\nReply NONE if there are none."
)

PARTITION = Step(
    "partition",
    "Divide the messages into episodes of at least two messages, and no more than the most allowed. Start a new "
    "one where the topic or the intent changes, or after a long pause. An episode's messages need not be adjacent. "
    "Write one episode on each line, in this form:\nmessage numbers, such as 1-4, 7 | its topic",
)
NARRATE = Step("narrate", f"Retell the messages as one episode. {_EPISODE_FORM}", max_tokens=768)
SAME_EVENT = Step(
    "same-event",
    "Is the new episode part of the very same event as one of the stored episodes? A shared topic is not enough. "
    "Reply with that episode's number, or NONE.",
    max_tokens=8,
)
MERGE = Step("merge", f"The two episodes tell of one event. Retell them as one. {_EPISODE_FORM}", max_tokens=1024)
PREDICT = Step(
    "predict", "From an episode's title and what is already known, guess in a short paragraph what was said in it."
)
CALIBRATE = Step(
    "calibrate", f"List the facts in the messages that the guess lacks or gets wrong. {_STATEMENT_FORM}", 512
)
DISTIL = Step("distil", f"List the facts that this episode teaches. {_STATEMENT_FORM}", max_tokens=512)
CONSOLIDATE = Step(
    "consolidate",
    "Compare the new fact with the stored facts, and reply with one of these lines:\n"
    "NEW\n"
    "MERGE | numbers of the stored facts that say much the same | one fact that covers them and the new one\n"
    "CONFLICT | numbers of the stored facts that the new one makes untrue",
    max_tokens=160,
)


@dataclass(frozen=True)
class NemoriOptions(ModelOptions):
    buffer_messages: int = at_least(1, default=20)
    max_episode_messages: int = at_least(2, default=15)
    pause_minutes: float = 30.0
    merge_candidates: int = 5
    merge_minutes: float = 60.0
    known_statements: int = 10
    # The paper's 0.70 is for text-embedding-3-small.
    known_cosine: float = cosine(0.55)
    consolidate: bool = True
    top_episodes: int = 10
    top_statements: int = 20
    raw_episodes: int = 2


@dataclass(eq=False)
class Episode:
    title: str
    # None where the model wrote none, so that the messages stand in for it.
    narrative: str | None
    time: datetime | None
    messages: list[DatedTurn]

    @property
    def text(self) -> str:
        return f"{self.title}\n{self.narrative}" if self.narrative else transcript(self.messages)

    def memory(self, raw: bool) -> Memory:
        attached = f"\n{transcript(self.messages)}" if raw and self.narrative else ""
        return Memory(self.text + attached, ids_of(self.messages), self.time)


class Nemori(ModelMethod):
    name = "nemori"
    Options = NemoriOptions
    options: NemoriOptions

    def __init__(self, namespace: str, **options: Any) -> None:
        super().__init__(namespace, **options)
        self.buffer: list[DatedTurn] = []
        self.episodes: Index[Episode] = Index(self.embedder)
        self.statements: Index[Memory] = Index(self.embedder)

    def write(self, messages: list[DatedTurn]) -> None:
        for message in messages:
            self.buffer.append(message)
            if len(self.buffer) >= self.options.buffer_messages:
                self._empty_buffer(self._partition())

    def ready(self) -> None:
        if self.buffer:
            self._empty_buffer([("", self.buffer)])

    def read(self, query: Query, k: int) -> list[Memory]:
        vector = self.embed(query.text)
        episodes = self.episodes.nearest(vector, self.options.top_episodes)
        found = [(episodes[each], each.memory(rank < self.options.raw_episodes)) for rank, each in enumerate(episodes)]
        found += [(score, each) for each, score in self.statements.nearest(vector, self.options.top_statements).items()]
        return best_first(found)

    def forget(self, turn_id: str) -> None:
        self.buffer = without(turn_id, self.buffer)
        self.statements.remove_all(lambda statement: turn_id in statement.sources)
        for episode in self.episodes.remove_all(lambda episode: turn_id in ids_of(episode.messages)):
            if rest := without(turn_id, episode.messages):
                retold = self._narrate("", rest)
                self.episodes.put(retold, retold.text)

    def memories(self) -> list[Memory]:
        episodes = [episode.memory(raw=self.options.raw_episodes > 0) for episode in self.episodes]
        return oldest_first([*episodes, *self.statements, *(message.memory for message in self.buffer)])

    def describe(self) -> Contents:
        return {
            "Buffer": [message.text for message in self.buffer],
            "Episodes": [f"{len(episode.messages)} messages: {episode.text}" for episode in self.episodes],
            "Statements": [statement.text for statement in self.statements],
        }

    def _partition(self) -> list[tuple[str, list[DatedTurn]]]:
        return self.model.ask(
            PARTITION,
            lambda reply: replies.partition(reply, self.buffer),
            [("", batch) for batch in self._cut_at_pauses()],
            most_allowed=f"{self.options.max_episode_messages} messages",
            long_pause=f"over {self.options.pause_minutes:g} minutes",
            messages=dialogue(self.buffer),
        )

    def _cut_at_pauses(self) -> list[list[DatedTurn]]:
        runs = [[self.buffer[0]]]
        for before, message in itertools.pairwise(self.buffer):
            if seconds_between(before.time, message.time) > 60 * self.options.pause_minutes:
                runs.append([])
            runs[-1].append(message)
        return [batch for run in runs for batch in in_batches(run, self.options.max_episode_messages)]

    def _empty_buffer(self, groups: list[tuple[str, list[DatedTurn]]]) -> None:
        for topic, messages in groups:
            episode = self._merged(self._narrate(topic, messages))
            self.episodes.put(episode, episode.text)
            for statement in self._surprises(episode):
                self._keep(statement)
        self.buffer = []

    def _narrate(self, topic: str, messages: list[DatedTurn]) -> Episode:
        return self.model.ask(
            NARRATE,
            lambda reply: _episode(reply, messages),
            Episode(topic, None, messages[0].time, messages),
            topic=quoted(topic),
            messages=dialogue(messages),
        )

    def _merged(self, new: Episode) -> Episode:
        nearest = self.episodes.nearest(self.embed(new.text), self.options.merge_candidates)
        candidates = [old for old in nearest if _seconds_apart(old, new) <= 60 * self.options.merge_minutes]
        if not candidates:
            return new
        old = self.model.ask(
            SAME_EVENT,
            lambda reply: replies.one_of(reply, candidates),
            None,
            stored_episodes=numbered(candidate.text for candidate in candidates),
            new_episode=quoted(new.text),
        )
        if old is None:
            return new
        messages, both = old.messages + new.messages, numbered([old.text, new.text])
        merged = self.model.ask(MERGE, lambda reply: _episode(reply, messages), new, episodes=both)
        if merged is not new:
            self.episodes.remove(old)
        return merged

    def _surprises(self, episode: Episode) -> list[Memory]:
        known = self.statements.nearest(
            self.episodes.vector(episode), self.options.known_statements, self.options.known_cosine
        )
        step, shown = DISTIL, {"episode": quoted(episode.narrative or episode.title)}
        if known:
            facts = numbered(statement.text for statement in known)
            guess = self.model.ask(PREDICT, replies.prose, "", title=quoted(episode.title), known=facts)
            step, shown = CALIBRATE, {"guess": quoted(guess)}
        messages = episode.messages
        return self.model.ask(
            step, lambda reply: _statements(reply, messages), [], **shown, messages=dialogue(messages)
        )

    def _keep(self, new: Memory) -> None:
        if any(plain(statement.text) == plain(new.text) for statement in self.statements):
            return
        near = list(
            self.statements.nearest(self.embed(new.text), self.options.known_statements, self.options.known_cosine)
        )
        replaced: list[Memory] = []
        if near and self.options.consolidate:
            new, replaced = self.model.ask(
                CONSOLIDATE,
                lambda reply: _consolidated(reply, new, near),
                (new, replaced),
                stored_facts=numbered(statement.text for statement in near),
                new_fact=quoted(new.text),
            )
        for statement in replaced:
            self.statements.remove(statement)
        self.statements.put(new, new.text)


def _seconds_apart(one: Episode, other: Episode) -> float:
    return max(
        seconds_between(one.messages[-1].time, other.messages[0].time),
        seconds_between(other.messages[-1].time, one.messages[0].time),
    )


def _episode(reply: str, messages: list[DatedTurn]) -> Episode:
    title, written, narrative = replies.labelled(reply, "Title", "Time", "Story")
    period = replies.period(written)
    return Episode(title, narrative, period.start if period else messages[0].time, messages)


def _statements(reply: str, messages: Sequence[DatedTurn]) -> list[Memory]:
    return [Memory(fact, ids_of(cited), cited[0].time) for cited, (fact,) in replies.cited_rows(reply, 2, messages)]


def _consolidated(reply: str, new: Memory, near: Sequence[Memory]) -> tuple[Memory, list[Memory]]:
    """The statement to store, and those that it replaces."""
    verdict, *cells = (cell.strip(" .*\n") for cell in reply.split("|", 2))
    named = replies.chosen(cells[0], near) if cells else []
    if verdict.upper() == "NEW":
        return new, []
    if verdict.upper() == "CONFLICT" and named:
        return new, named
    if verdict.upper() == "MERGE" and named and len(cells) == 2:
        sources = dict.fromkeys(source for statement in (*named, new) for source in statement.sources)
        return replace(new, text=replies.prose(cells[1]), sources=tuple(sources)), named
    raise UnusableReply("expected NEW, MERGE or CONFLICT, in the form given")
