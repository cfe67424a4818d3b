"""Changes that take nothing from an answerer, so the gate must pass them."""

import re
from dataclasses import replace
from datetime import timedelta, timezone

from benchmarks.mutations.planting import Change, Read, asked, each_turn, edited_vectors, returned_text, returned_time
from benchmarks.mutations.rewriting import paraphrasing
from pytest_memorybench import Memory, Turn
from pytest_memorybench.core.provider import spoken


def without_sources(memories: list[Memory]) -> list[Memory]:
    return [replace(memory, sources=()) for memory in memories]


def _speaker_last(text: str) -> str:
    speaker, _, said = text.partition(": ")
    return f"{said} ({speaker})"


def _reworded(seed: int) -> Read:
    def reword(memory: Memory) -> Memory:
        speaker, _, said = memory.text.partition(": ")
        return replace(memory, text=spoken(paraphrasing(seed)(Turn(memory.sources[0], speaker, "user", said))))

    return lambda memories: map(reword, memories)


def _in_tokyo(time):
    return time.replace(tzinfo=timezone.utc).astimezone(timezone(timedelta(hours=9)))


PARAPHRASER = Change("paraphraser", write=each_turn(paraphrasing(1)))
UNTRACEABLE = replace(PARAPHRASER, name="paraphraser without sources", read=without_sources)

HARMLESS = [
    Change("results are in lower case", read=returned_text(str.lower)),
    Change("results lose their punctuation", read=returned_text(lambda text: re.sub(r"[^\w\s]", " ", text))),
    Change("quotes are made typographic", read=returned_text(lambda text: text.replace("'", "’"))),
    Change("the speaker stands after the words", read=returned_text(_speaker_last)),
    Change("times are given in another zone", read=returned_time(_in_tokyo)),
    Change("times lose their hour", read=returned_time(lambda time: time.replace(hour=0, minute=0))),
    Change("results name no sources", read=without_sources),
    Change(
        "results name no sources, and lose case and punctuation",
        read=lambda found: without_sources(returned_text(lambda text: re.sub(r"[^\w\s]", " ", text.lower()))(found)),
    ),
    Change("turns are added one at a time", write=lambda s: [replace(s, turns=(turn,)) for turn in s.turns]),
    Change("the query is in upper case", search=asked(str.upper)),
    Change("updates: results are in lower case", dataset="synthetic", read=returned_text(str.lower)),
    Change("a paraphraser words its results anew", read=_reworded(1), base=Change("rewording", read=_reworded(2))),
    Change(
        "one without sources words its results anew",
        read=lambda memories: without_sources(_reworded(1)(memories)),
        base=Change("rewording without sources", read=lambda memories: without_sources(_reworded(2)(memories))),
    ),
    Change(
        "vectors are kept at half precision",
        system="dense",
        tamper=edited_vectors(lambda block: block.astype("f2").astype("f4")),
    ),
    Change("times are marked as UTC", system="dense", read=returned_time(lambda t: t.replace(tzinfo=timezone.utc))),
    Change("twice k are fetched, and cut", system="mem0", search=lambda s, q, k: s.system.search(q, 2 * k)[:k]),
    Change("white space is collapsed", system="mem0", read=returned_text(lambda text: " ".join(text.split()))),
]
