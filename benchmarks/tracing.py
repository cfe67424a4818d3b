"""How well memories are traced by their content, on facts that real systems wrote about LoCoMo.

    python -m benchmarks.tracing [--development]

It needs LoCoMo and `locomo-memories/` under MEMORYBENCH_DATA, and exits with 1 if a target is missed. The tracing was
developed on the first three conversations, and by default this measures the other seven.
"""

import argparse
import gzip
import json
import os
import random
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from tabulate import tabulate

from pytest_memorybench import Memory
from pytest_memorybench.core.provider import spoken
from pytest_memorybench.core.question import Question, ScoringRules
from pytest_memorybench.datasets.base import DatasetRequest
from pytest_memorybench.datasets.registry import open_dataset
from pytest_memorybench.engine.events import Unit
from pytest_memorybench.engine.row_builder import blank_row, fill_search
from pytest_memorybench.providers.keywords import KeywordIndex
from pytest_memorybench.scoring.terms import glue_in, plain_words
from pytest_memorybench.scoring.tracing import Tracer
from pytest_memorybench.scoring.wording import sentences_of

DATA, K = Path(os.environ.get("MEMORYBENCH_DATA", ".memorybench/data")), 30


class Fact(NamedTuple):
    text: str
    turns: tuple[str, ...]
    session: str


class Figure(NamedTuple):
    what: str
    value: float
    least: float = 0.0
    most: float = float("inf")


class Conversation:
    def __init__(self, raw: dict) -> None:
        self.history = open_dataset(DatasetRequest("locomo")).load(raw["sample_id"])
        self.tracer = Tracer(self.history.sessions)
        self.names = raw["conversation"]["speaker_a"], raw["conversation"]["speaker_b"]
        self.summaries = list(raw["session_summary"].values())
        self.facts = [
            Fact(text, tuple(re.findall(r"D\d+:\d+", str(source))), key.removesuffix("_observation"))
            for key, by_speaker in raw["observation"].items()
            for pairs in by_speaker.values()
            for text, source in pairs
        ]
        self.turns = [Fact(spoken(t), (t.id,), s.id) for s in self.history.sessions for t in s.turns]
        self.questions = [each for each in self.history.questions if each.evidence and each.in_overall]

    def searches(self, held: Sequence[Fact]) -> Iterator[tuple[Question, list[Fact]]]:
        index = KeywordIndex([fact.text for fact in held])
        return ((question, [held[n] for n in index.best(question.text, K)]) for question in self.questions)

    def metrics(self, question: Question, memories: Sequence[Memory]) -> dict[str, float]:
        row = blank_row(Unit("locomo", "", self.history.id, 1), question, self.tracer)
        fill_search(row, memories, self.tracer, K, ScoringRules())
        return row.metrics

    def keywords(self, session: str) -> list[str]:
        said = " ".join(self.tracer.turns[turn][0].text for turn in self.tracer.expand([session]))
        return list(dict.fromkeys(word for word in plain_words(said) if not glue_in([word])))


Present = Callable[[Conversation, Question, list[Fact]], Sequence[Memory]]


def score(conversations: Sequence[Conversation], metric: str, present: Present, of_turns: bool = False) -> float:
    """A metric of BM25 over the observations, or over the turns, with the results presented in this way."""
    rows = (
        each.metrics(question, present(each, question, found))
        for each in conversations
        for question, found in each.searches(each.turns if of_turns else each.facts)
    )
    return fmean(row[metric] for row in rows if metric in row)


def citing(cite: Callable[[Conversation, Fact], tuple[str, ...]]) -> Present:
    return lambda each, _, found: [Memory(fact.text, cite(each, fact)) for fact in found]


CITATIONS = {
    "its turn": lambda each, fact: fact.turns,
    "its session": lambda each, fact: (fact.session,),
    "a wrong turn": lambda each, fact: random.Random(fact.text).choice(each.turns).turns,
    "the next turn": lambda each, fact: (re.sub(r"\d+$", lambda n: str(int(n[0]) + 1), fact.turns[0]),),
    "nothing": lambda each, fact: (),
}


def recall(conversations: Sequence[Conversation]) -> Iterator[Figure]:
    labelled = fmean(
        len({turn for fact in found[:10] for turn in fact.turns} & set(question.evidence)) / len(question.evidence)
        for each in conversations
        for question, found in each.searches(each.facts)
    )
    yield Figure("recall@10 by the observations' own labels", labelled)
    for name, cite in CITATIONS.items():
        traced = score(conversations, "recall@10", citing(cite))
        yield Figure(f"recall@10, each citing {name}", traced, labelled - 0.03, labelled + 0.03)
    for name, least in (("its session", 0.85), ("nothing", 0.8)):
        credited = [
            (fact, each.tracer.trace(Memory(fact.text, CITATIONS[name](each, fact))).matches)
            for each in conversations
            for fact in each.facts
        ]
        right = fmean(not turns.keys().isdisjoint(fact.turns) for fact, turns in credited)
        yield Figure(f"right turn credited, citing {name}", right, least)
        yield Figure(f"turns credited to a fact, citing {name}", fmean(len(turns) for _, turns in credited), most=1.3)


def empty_talk(conversations: Sequence[Conversation]) -> Iterator[Figure]:
    texts: dict[str, Callable[[Conversation, Question, Fact], str]] = {
        '"They talked."': lambda each, question, fact: "They talked.",
        "the question itself": lambda each, question, fact: f"The user asked: {question.text}",
        "the session's keywords, sorted": lambda each, question, fact: " ".join(sorted(each.keywords(fact.session))),
        "the session's keywords, in order": lambda each, question, fact: ", ".join(each.keywords(fact.session)),
    }
    for name, text in texts.items():
        value = score(
            conversations[:3],
            "recall@10",
            lambda each, question, found, text=text: [
                Memory(text(each, question, f), (f.session,)) for f in found[:10]
            ],
        )
        yield Figure(f"recall@10 of {name}, citing the right sessions", value, most=0.02)


def packing(conversations: Sequence[Conversation]) -> Iterator[Figure]:
    packs: dict[str, Present] = {
        "one text": lambda each, _, found: [Memory("\n".join(fact.text for fact in found))],
        "sentences": lambda each, _, found: [Memory(part) for fact in found for part in sentences_of(fact.text)],
    }
    for of_turns, kind in ((False, "facts"), (True, "turns")):
        for metric in ("recall@1k_tokens", "content_hit@1k_tokens"):
            plain = score(conversations, metric, citing(CITATIONS["nothing"]), of_turns)
            for name, pack in packs.items():
                moved = score(conversations, metric, pack, of_turns) - plain
                yield Figure(f"change of {metric}, {kind} packed as {name}", moved, -0.02, 0.02)


def unsupported(conversations: Sequence[Conversation], everyone: Sequence[Conversation]) -> Iterator[Figure]:
    """An invented memory is one of another conversation, with the names exchanged."""

    def read(name: str) -> dict:
        return json.loads(gzip.decompress((DATA / "locomo-memories" / name).read_bytes()))

    stores = (question[f"speaker_{n}_memories"] for question in read("mem0_conv26.json.gz")["0"] for n in (1, 2))
    mem0 = sorted({memory["memory"] for store in stores for memory in store})
    iron: dict[str, set[str]] = {}
    for question in read("ironmem_316.json.gz")["per_question"]:
        items = re.split(r"(?m)^\[\d+\] ", question["retrieved_context"])
        prose = (re.sub(r"(?s)\s*\((tags:|as of).*", "", item).strip() for item in items if "{" not in item)
        iron.setdefault(question["conversation_id"], set()).update(filter(None, prose))
    systems: dict[str, Callable[[Conversation], Sequence[str]]] = {
        "LoCoMo's observations": lambda each: [fact.text for fact in each.facts],
        "LoCoMo's session summaries": lambda each: each.summaries,
        "IronMem's facts": lambda each: [text for text in iron[each.history.id] if len(text) < 250],
        "IronMem's paragraphs": lambda each: [text for text in iron[each.history.id] if len(text) >= 250],
        "mem0's facts (conv-26)": lambda each: mem0 if each.history.id == "conv-26" else [],
    }
    for name, written in systems.items():
        authors = everyone if name.startswith("mem0") else conversations
        real = [not each.tracer.trace(Memory(text)).supported for each in authors for text in written(each)]
        invented = [
            not each.tracer.trace(Memory(_renamed(text, other, each))).supported
            for number, each in enumerate(conversations)
            for other in (everyone[0] if name.startswith("mem0") else conversations[number - 1],)
            for text in (written(other) if other is not each else ())
        ]
        yield Figure(f"unsupported among {name}, n={len(real):,}", fmean(real), most=0.05)
        yield Figure(f"unsupported among invented ones, n={len(invented):,}", fmean(invented), 0.8)


def _renamed(text: str, source: Conversation, target: Conversation) -> str:
    names = dict(zip(source.names, target.names, strict=True))
    return re.sub("|".join(names), lambda found: names[found[0]], text)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--development", action="store_true", help="measure the first three conversations")
    everyone = list(map(Conversation, json.loads((DATA / "locomo" / "locomo10.json").read_bytes())))
    chosen = everyone[:3] if parser.parse_args().development else everyone[3:]
    figures = [*recall(chosen), *empty_talk(chosen), *packing(chosen), *unsupported(chosen, everyone)]
    rows = [(each.what, each.value, "" if each.least <= each.value <= each.most else "missed") for each in figures]
    print(tabulate(rows, ["", "measured", ""], "github", floatfmt=".3f"))
    return int(any(row[-1] for row in rows))


if __name__ == "__main__":
    raise SystemExit(main())
