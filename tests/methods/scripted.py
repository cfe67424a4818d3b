"""A chat model that follows a script, and an embedder whose vectors are set by hand."""

import json
import math
import re
import zlib
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from pytest_memorybench import Query, Session, Turn
from pytest_memorybench.methods import facts, memora, memoryos, nemori
from pytest_memorybench.methods.shared.steps import Step
from pytest_memorybench.methods.temporal_graph import building as graph
from pytest_memorybench.models.base import Reply

START = datetime(2023, 5, 8, 14, 0)
STEP_NAMES = {
    step.system: step.name
    for module in (facts, memora, memoryos, nemori, graph)
    for step in vars(module).values()
    if isinstance(step, Step)
}


def session(name, *lines, day=0):
    """Lines are "Speaker: text". Ann is the user. `day` counts from START; None leaves the session undated."""
    said = [line.split(": ", 1) for line in lines]
    turns = [
        Turn(f"{name}:{n}", who, "user" if who == "Ann" else "assistant", text) for n, (who, text) in enumerate(said, 1)
    ]
    return Session(name, None if day is None else START + timedelta(day), tuple(turns))


def ask(method, text, k=30, day=None):
    return method.search(Query(text, None if day is None else START + timedelta(day)), k)


def sources(memories):
    return [source for memory in memories for source in memory.sources]


@dataclass(frozen=True)
class Call:
    step: str
    prompt: str

    def section(self, heading):
        return dict(part.split(":\n", 1) for part in self.prompt.split("\n\n"))[heading]

    def texts(self, heading):
        return [json.loads(text) for text in re.findall(r'(?m)^(?:\d+\. )?(".*")$', self.section(heading))]

    def number_of(self, heading, words):
        return next((str(n) for n, text in enumerate(self.texts(heading), 1) if words in text), "NONE")


def _topics(text, most=3):
    """The longest words of a message stand in for what it is about."""
    found = dict.fromkeys(re.findall(r"[^\W\d_]{4,}", text.partition(": ")[2] or text))
    return sorted(found, key=len, reverse=True)[:most] or ["chat"]


def _line(text):
    return " ".join(text.replace("|", " ").split())


def _each_message(form, every=1):
    def reply(call):
        chosen = list(enumerate(call.texts("Messages"), 1))[::every]
        return "\n".join(form.format(n=n, topic=" ".join(_topics(text)), text=_line(text)) for n, text in chosen)

    return reply


def _runs_of(size):
    return lambda call: "\n".join(f"{n}-{n + size - 1} | talk" for n in range(1, len(call.texts("Messages")) + 1, size))


def _gist(heading):
    return lambda call: "About " + _line(" ".join(call.texts(heading)))[:300]


def _episode(heading):
    return lambda call: f"Title: {' '.join(_topics(call.texts(heading)[0]))}\nTime: NONE\nStory: {_gist(heading)(call)}"


# Well-formed replies by rule of thumb. They understand nothing, but take each method down its usual path.
USUAL = {
    "continues": "YES",
    "chain": _gist("New exchange"),
    "keywords": lambda call: ", ".join(_topics(call.texts("Text")[0])),
    "topic": _gist("Messages"),
    "traits": "Talkative.",
    "knowledge": _each_message("{n} | USER | {text}", every=4),
    "partition": _runs_of(10),
    "narrate": _episode("Messages"),
    "same-event": "NONE",
    "merge": _episode("Episodes"),
    "predict": "They talked.",
    "calibrate": _each_message("{n} | {text}", every=4),
    "distil": _each_message("{n} | {text}", every=4),
    "consolidate": "NEW",
    "segment": _runs_of(5),
    "summarise": _gist("Messages"),
    "extract": _each_message("{n} | {topic} | {text}"),
    "cues": lambda call: "\n".join(f"{n} | {', '.join(_topics(t))}" for n, t in enumerate(call.texts("Entries"), 1)),
    "update": "NONE",
    "rewrite": "NONE",
    "policy": "STOP",
    "paraphrase": _each_message("{n} | {topic} | NONE | NONE | It was said. | {text}"),
    "quote": _each_message("{n} | {topic} | NONE | NONE | It was said. | {text}"),
    "entities": lambda call: ", ".join(_topics(call.texts("Current message")[0], 2)),
    "missed": "NONE",
    "describe": _gist("Current message"),
    "same-entity": "NONE",
    "fold": _gist("Summaries"),
    "relations": lambda call: f"1 | mentions | 2 | {_line(call.texts('Current message')[0])}",
    "dates": "From: NONE\nUntil: NONE",
    "compare": "Same: NONE\nContradicted: NONE",
    "name": lambda call: ", ".join(_topics(call.texts("Summary")[0])),
}


class ScriptedModel:
    """`script` maps a step's name to its reply, or to a function of the `Call`. A malformed reply fails the test."""

    name = "scripted"

    def __init__(self):
        self.script = dict(USUAL)
        self.calls = []
        # Steps whose prompts do not fit, and which therefore fall back.
        self.too_long = set()

    def fits(self, prompt, *, system="", max_tokens=256):
        return STEP_NAMES[system] not in self.too_long

    def complete(self, prompt, *, system="", max_tokens=256, check=None, draw=0):
        call = Call(STEP_NAMES[system], prompt)
        self.calls.append(call)
        reply = self.script[call.step]
        text = reply(call) if callable(reply) else reply
        check(text)
        return Reply(text)

    def calls_to(self, step):
        return [call for call in self.calls if call.step == step]


def at_cosine(value, axis=1):
    """A unit vector at this cosine to `at_cosine(1)`. Those on different axes meet at the product of their values."""
    return {0: value, axis: math.sqrt(1 - value**2)}


class HandEmbedder:
    """A text gets the vector of the first key of `vectors` that it holds; else hashed words, on axes of their own."""

    name = "by-hand"

    def __init__(self):
        self.vectors = {}
        self.seen = []
        self.counters = {}

    def embed(self, texts):
        self.seen += texts
        rows = np.zeros((len(texts), 1024))
        for row, text in zip(rows, texts, strict=True):
            given = next((vector for key, vector in self.vectors.items() if key in text), None)
            hashed = {32 + zlib.crc32(word.encode()) % 992: 1 for word in re.findall(r"\w+", text.lower()) or [""]}
            for axis, value in (given or hashed).items():
                row[axis] = value
        return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)
