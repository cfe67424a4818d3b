"""Memora, after the paper arXiv:2602.03315.

Writing entries with their cues, and reading them back by similarity or by a model's policy.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from pytest_memorybench.core.provider import oldest_first
from pytest_memorybench.core.types import Memory, Query
from pytest_memorybench.methods.shared import replies
from pytest_memorybench.methods.shared.base import Contents, ModelMethod, ModelOptions, at_least, cosine
from pytest_memorybench.methods.shared.index import Index, fused
from pytest_memorybench.methods.shared.messages import DatedTurn, ids_of, in_batches, plain, transcript, without
from pytest_memorybench.methods.shared.steps import Step, dialogue, numbered, quoted
from pytest_memorybench.models.base import Embedder, UnusableReply

SEGMENT = Step(
    "segment",
    "Divide the conversation into runs of consecutive messages on one topic, usually two to eight, using each "
    "message once. Write one run on each line, in this form:\nmessage numbers, such as 1-4 | its topic",
    max_tokens=512,
)
SUMMARISE = Step("summarise", "Summarise the messages in one to three sentences, with names.", max_tokens=192)
EXTRACT = Step(
    "extract",
    "List every fact in the messages. Stay close to their wording, but use names for pronouns and absolute dates "
    "for relative ones. Write one on each line, in this form:\n"
    "message numbers | a short phrase naming what the fact is about | the details, in one or two sentences\n"
    "Reply NONE if there are none.",
    max_tokens=1024,
)
CUES = Step(
    "cues",
    "Give each entry a few cues, no more than asked for, by which someone might look for it. A cue has two to four "
    "words: a person or thing, and one aspect of it. Cues differ from one another and from the entry's heading. "
    "Write one entry on each line, in this form:\nentry number | its cues, between commas",
    max_tokens=512,
)
UPDATE = Step(
    "update",
    "Does the new entry concern the same subject as one of the stored entries? If not, reply NONE. If so, reply "
    "with one line, in this form:\n"
    "that entry's number | a short phrase naming the subject | the details of both, with nothing lost",
    max_tokens=512,
)
REWRITE = Step("rewrite", "Reword the question as up to three short search phrases, between commas.", max_tokens=96)
POLICY = Step(
    "policy",
    "You are gathering memories to answer the question. Reply with one of these lines:\n"
    "EXPAND | numbers of the linked memories that are worth adding\n"
    "QUERY | a new search, for what is still missing\n"
    "STOP",
    max_tokens=64,
)


@dataclass(eq=False)
class TopicRun:
    messages: list[DatedTurn]
    summary: str = ""


@dataclass(eq=False)
class CuedEntry:
    abstraction: str
    value: str
    messages: list[DatedTurn]
    episodes: list[TopicRun]
    cues: list[str] = field(default_factory=list)
    # Earlier values, oldest first.
    history: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return f"{self.abstraction}: {self.value}" if self.value else self.abstraction


class EntryStore:
    def __init__(self, embedder: Embedder) -> None:
        self.entries: Index[CuedEntry] = Index(embedder)
        self.cues: Index[str] = Index(embedder)
        self._anchored: dict[str, list[CuedEntry]] = {}

    def insert(self, entry: CuedEntry) -> None:
        self.entries.put(entry, entry.abstraction, words=entry.text)
        self.cues.put_all({cue: cue for cue in entry.cues if cue not in self._anchored})
        for cue in entry.cues:
            self._anchored.setdefault(cue, []).append(entry)

    def remove(self, entry: CuedEntry) -> None:
        self.entries.remove(entry)
        for cue in entry.cues:
            self._anchored[cue].remove(entry)
            if not self._anchored[cue]:
                del self._anchored[cue]
                self.cues.remove(cue)

    def anchored_by(self, cues: Iterable[str]) -> list[CuedEntry]:
        return list(dict.fromkeys(entry for cue in cues for entry in self._anchored[cue]))

    def twin_of(self, new: CuedEntry) -> CuedEntry | None:
        return next((entry for entry in self.entries if plain(entry.text) == plain(new.text)), None)


def distinct_cues(cues: Sequence[str], abstraction: str, most: int) -> list[str]:
    return [cue for cue in dict.fromkeys(map(plain, cues)) if cue and cue != plain(abstraction)][:most]


@dataclass(frozen=True)
class MemoraOptions(ModelOptions):
    retrieval: Literal["semantic", "policy"] = "semantic"
    episodes: Literal["raw", "summary", "none"] = "raw"
    fallback_segment_messages: int = at_least(1, default=8)
    max_cues: int = at_least(1, default=3)
    update_candidates: int = 5
    update_cosine: float = cosine(0.8)
    rewrite_query: bool = False
    top_abstractions: int = 30
    top_cues: int = 10
    # Keyword search is in the authors' code, with 10, and not in their paper.
    top_keywords: int = 0
    min_cosine: float = cosine(0.2)
    abstraction_weight: float = 2.0
    cue_weight: float = 1.0
    keyword_weight: float = 1.0
    rank_offset: float = 60.0
    policy_steps: int = 5
    max_frontier: int = 30


class Memora(ModelMethod):
    name = "memora"
    Options = MemoraOptions
    options: MemoraOptions

    def __init__(self, namespace: str, **options: Any) -> None:
        super().__init__(namespace, **options)
        self.store = EntryStore(self.embedder)
        self.counts.update(updates=0, segments_without_facts=0)

    def write(self, messages: list[DatedTurn]) -> None:
        batches = [("", batch) for batch in in_batches(messages, self.options.fallback_segment_messages)]
        shown = dialogue(messages)
        for _, segment in self.model.ask(SEGMENT, lambda r: replies.partition(r, messages), batches, messages=shown):
            entries = self._extract(TopicRun(segment))
            self.counts["segments_without_facts"] += not entries
            self._give_cues(entries)
            for entry in entries:
                self._keep(entry)

    def read(self, query: Query, k: int) -> list[Memory]:
        wordings = [query.text]
        if self.options.rewrite_query:
            wordings += self.model.ask(REWRITE, replies.phrases, [], question=quoted(query.text))
        found = self._semantic(wordings)[:k]
        if self.options.retrieval == "policy" and found:
            # What the policy adds takes the place of the weakest hits, up to half of them.
            added = self._follow_policy(query.text, found)[: max(k // 2, k - len(found))]
            found = found[: k - len(added)] + added
        shown: set[TopicRun] = set()
        return [self._memory(entry, shown) for entry in found]

    def forget(self, turn_id: str) -> None:
        for entry in list(self.store.entries):
            for episode in entry.episodes:
                if turn_id in ids_of(episode.messages):
                    episode.messages, episode.summary = without(turn_id, episode.messages), ""
            entry.episodes = [episode for episode in entry.episodes if episode.messages]
            if turn_id in ids_of(entry.messages):
                self.store.remove(entry)

    def memories(self) -> list[Memory]:
        shown: set[TopicRun] = set()
        earlier = [Memory(value) for entry in self.store.entries for value in entry.history]
        return earlier + oldest_first(self._memory(entry, shown) for entry in self.store.entries)

    def describe(self) -> Contents:
        return {
            "Entries": [f"{entry.text} (cues: {', '.join(entry.cues) or 'none'})" for entry in self.store.entries],
            "Cue anchors": [f"{cue}: {len(self.store.anchored_by([cue]))} entries" for cue in self.store.cues],
            "Earlier values": [value for entry in self.store.entries for value in entry.history],
        }

    def _extract(self, episode: TopicRun) -> list[CuedEntry]:
        def entries(reply: str) -> list[CuedEntry]:
            rows = replies.cited_rows(reply, 3, episode.messages)
            return [CuedEntry(abstraction, value, cited, [episode]) for cited, (abstraction, value) in rows]

        shown = dialogue(episode.messages)
        if self.options.episodes == "summary":
            episode.summary = self.model.ask(SUMMARISE, replies.prose, "", messages=shown)
        as_said = [CuedEntry(message.text, "", [message], [episode]) for message in episode.messages]
        return self.model.ask(EXTRACT, entries, as_said, messages=shown)

    def _give_cues(self, entries: list[CuedEntry]) -> None:
        def cues(reply: str) -> list[tuple[CuedEntry, list[str]]]:
            return [(named[0], replies.phrases(cell)) for named, (cell,) in replies.cited_rows(reply, 2, entries)]

        if entries:
            most, shown = self.options.max_cues, numbered(entry.text for entry in entries)
            for entry, given in self.model.ask(CUES, cues, [], how_many=str(most), entries=shown):
                entry.cues = distinct_cues([*entry.cues, *given], entry.abstraction, most)

    def _keep(self, new: CuedEntry) -> None:
        if twin := self.store.twin_of(new):
            twin.messages, twin.episodes = _united(twin, new)
            return
        if update := self._update_for(new):
            old, abstraction, value = update
            new = CuedEntry(abstraction, value, *_united(old, new), history=[*old.history, old.text])
            self._give_cues([new])
            self.store.remove(old)
            self.counts["updates"] += 1
        self.store.insert(new)

    def _update_for(self, new: CuedEntry) -> tuple[CuedEntry, str, str] | None:
        def update(reply: str) -> tuple[CuedEntry, str, str] | None:
            return next(((named[0], cells[0], cells[1]) for named, cells in replies.cited_rows(reply, 3, near)), None)

        nearest = self.store.entries.nearest(self.embed(new.abstraction), floor=self.options.update_cosine)
        near = [entry for entry in nearest if new.episodes[0] not in entry.episodes][: self.options.update_candidates]
        if not near:
            return None
        stored = numbered(entry.text for entry in near)
        return self.model.ask(UPDATE, update, None, stored_entries=stored, new_entry=quoted(new.text))

    def _semantic(self, wordings: Sequence[str]) -> list[CuedEntry]:
        options, store = self.options, self.store
        rankings: list[list[CuedEntry]] = []
        for wording in wordings:
            vector = self.embed(wording)
            rankings += [
                list(store.entries.nearest(vector, options.top_abstractions, options.min_cosine)),
                store.anchored_by(store.cues.nearest(vector, options.top_cues, options.min_cosine)),
                list(store.entries.matching(wording, options.top_keywords)),
            ]
        weights = [options.abstraction_weight, options.cue_weight, options.keyword_weight] * len(wordings)
        return list(fused(rankings, options.rank_offset, weights))

    def _follow_policy(self, question: str, start: list[CuedEntry]) -> list[CuedEntry]:
        """The entries that the model adds to the working set."""
        working, taken = list(start), list[str]()
        for _ in range(self.options.policy_steps):
            move = self._next_move(question, working, taken)
            if move is None:
                break
            reached = self._semantic([move])[: len(start)] if isinstance(move, str) else move
            new = [entry for entry in reached if entry not in working]
            working += new
            taken.append(f"{f'QUERY {move}' if isinstance(move, str) else 'EXPAND'}: {len(new)} added")
        return working[len(start) :]

    def _next_move(self, question: str, working: list[CuedEntry], taken: list[str]) -> list[CuedEntry] | str | None:
        linked = self.store.anchored_by(cue for entry in working for cue in entry.cues)
        frontier = [entry for entry in linked if entry not in working][: self.options.max_frontier]
        return self.model.ask(
            POLICY,
            lambda reply: _move(reply, frontier),
            None,
            gathered="\n".join(quoted(entry.text) for entry in working),
            linked_memories=numbered(entry.text for entry in frontier),
            steps_so_far=numbered(taken),
            question=quoted(question),
        )

    def _memory(self, entry: CuedEntry, shown: set[TopicRun]) -> Memory:
        """An entry, with those of its episodes that no better hit has brought along."""
        lines, messages = [entry.text], list(entry.messages)
        for episode in entry.episodes:
            if episode not in shown and self.options.episodes == "raw":
                lines.append(_dated(episode, transcript(episode.messages)))
                messages += episode.messages
            elif episode not in shown and episode.summary:
                lines.append(_dated(episode, episode.summary))
            shown.add(episode)
        return Memory("\n".join(lines), ids_of(messages), entry.messages[-1].time)


def _dated(episode: TopicRun, text: str) -> str:
    time = episode.messages[0].time
    return f"[{time:%Y-%m-%d}] {text}" if time else text


def _united(old: CuedEntry, new: CuedEntry) -> tuple[list[DatedTurn], list[TopicRun]]:
    return list(dict.fromkeys(old.messages + new.messages)), list(dict.fromkeys(old.episodes + new.episodes))


def _move(reply: str, frontier: Sequence[CuedEntry]) -> list[CuedEntry] | str | None:
    """Entries to add, a new query, or None to stop."""
    action, _, argument = reply.partition("|")
    match action.strip(" .*\n").upper():
        case "STOP":
            return None
        case "EXPAND":
            return replies.chosen(argument, frontier)
        case "QUERY":
            return replies.prose(argument)
    raise UnusableReply("expected EXPAND, QUERY or STOP")
