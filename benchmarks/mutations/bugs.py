"""Ordinary bugs of memory systems, each with the stage at which it loses a question."""

import html
import json
import re
import zlib
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from itertools import pairwise

from benchmarks.mutations.harmless import PARAPHRASER, UNTRACEABLE, without_sources
from benchmarks.mutations.planting import (
    Change,
    Store,
    asked,
    each_turn,
    edited_vectors,
    returned_text,
    returned_time,
    stored_text,
    stored_time,
)
from pytest_memorybench import Memory, Query, Session, Turn
from pytest_memorybench.core.provider import turn_memories

_TODAY = datetime(2026, 3, 2, 9, 30)


def _swap_speakers(session: Session) -> list[Session]:
    names = list(dict.fromkeys(turn.speaker for turn in session.turns))
    other = dict(zip(names, reversed(names), strict=True))
    return [replace(session, turns=tuple(replace(turn, speaker=other[turn.speaker]) for turn in session.turns))]


def _shift_ids(session: Session) -> list[Session]:
    turns, following = session.turns, session.turns[1:] + session.turns[:1]
    return [replace(session, turns=tuple(replace(a, id=b.id) for a, b in zip(turns, following, strict=True)))]


def _swap_day_and_month(time: datetime) -> datetime:
    return time.replace(month=time.day, day=time.month) if time.day <= 12 else time


def _lose_one_in(count: int):
    return each_turn(lambda turn: turn if zlib.crc32(turn.text.encode()) % count else None)


def _turns(store: Store) -> list[Turn]:
    return [turn for session in store.sessions for turn in session.turns]


def _keep_newest(store: Store) -> None:
    for turn in _turns(store)[:-400]:
        store.system.forget(turn.id)


def _ignore_updates(store: Store) -> None:
    """Takes a turn for a duplicate if an earlier one has most of its long words."""
    kept: list[set[str]] = []
    for turn in _turns(store):
        words = set(re.findall(r"\w{4,}", turn.text.lower()))
        if any(len(words & known) > 0.6 * len(words) for known in kept):
            store.system.forget(turn.id)
        else:
            kept.append(words)


def _first_dimensions(block):
    return block * [position < 96 for position in range(block.shape[1])]


def _misaligned(block):
    return block[[*range(1, len(block)), 0]]


def _with_neighbours(store: Store, query: Query, k: int) -> list[Memory]:
    turns = [memory for session in store.sessions for memory in turn_memories(session)]
    following = {one.sources: other.text for one, other in pairwise(turns)}
    return [replace(m, text=f"{m.text}\n{following.get(m.sources, '')}") for m in store.system.search(query, k)]


def _as_records(memories: list[Memory]) -> list[Memory]:
    return [replace(m, text=json.dumps({"id": m.sources, "text": m.text, "at": str(m.time)})) for m in memories]


def _with_another_users(store: Store, query: Query, k: int) -> list[Memory]:
    """Its last result comes from the previous history, so that no score need move."""
    foreign = [memory for other in store.earlier for memory in other.system.search(query, 1)]
    return [*store.system.search(query, k - len(foreign)), *foreign]


def _mem0_search(**arguments):
    """Has mem0 searched with these arguments, and with its own defaults for the rest."""

    def tamper(store: Store) -> None:
        search = store.system._memory.search
        store.system._memory.search = lambda text, filters, **_: search(text, filters=filters, **arguments)

    return tamper


def _oldest_first(memories: list[Memory]) -> list[Memory]:
    return sorted(memories, key=lambda memory: memory.time)


def _without_small_words(text: str) -> str:
    return re.sub(r"\b(?:not|no|never|and|but|to|of)\b ?", "", text)


_write = partial(Change, path="write")
_users_only = each_turn(lambda turn: turn if turn.role == "user" else None)

BUGS = [
    _write("a session's last turns are skipped", "not-stored", write=lambda s: [replace(s, turns=s.turns[:-3])]),
    _write("a session's first turn is skipped", "not-stored", write=lambda s: [replace(s, turns=s.turns[1:])]),
    _write("long turns are rejected", "not-stored", write=each_turn(lambda t: t if len(t.text) < 300 else None)),
    _write("one write in 20 is lost", "not-stored", write=_lose_one_in(20)),
    _write("one write in 500 is lost", "not-stored", write=_lose_one_in(500)),
    _write("only the newest 400 turns are kept", "not-stored", tamper=_keep_newest),
    _write("an update is dropped as a duplicate", "not-stored", dataset="synthetic", tamper=_ignore_updates),
    _write("dates are lost", "damaged", write=stored_time(lambda time: None)),
    _write("the date is that of the ingest", "damaged", write=stored_time(lambda time: _TODAY)),
    _write("day and month are swapped", "damaged", write=stored_time(_swap_day_and_month)),
    _write("speakers are swapped", "damaged", write=_swap_speakers),
    _write("the role stands for the speaker", "damaged", write=each_turn(lambda t: replace(t, speaker=t.role))),
    _write("texts are cut at 255 characters", "damaged", write=stored_text(lambda text: text[:255])),
    _write("numbers are redacted", "damaged", write=stored_text(lambda text: re.sub(r"\d+", "#", text))),
    _write("stop words are dropped, negations too", "damaged", write=stored_text(_without_small_words)),
    _write("texts are escaped as HTML", "damaged", write=stored_text(html.escape)),
    _write("UTF-8 is read as Latin-1", "damaged", write=stored_text(lambda text: text.encode().decode("latin-1"))),
    _write("each text gets the next turn's id", "damaged", write=_shift_ids),
    _write("every session is stored twice", "outranked", write=lambda session: [session, session]),
    Change("the top ten are reversed", "outranked", read=lambda found: [*reversed(found[:10]), *found[10:]]),
    Change("the first two are swapped", "outranked", read=lambda found: [*reversed(found[:2]), *found[2:]]),
    Change("the query is cut to five words", "outranked", search=asked(lambda text: " ".join(text.split()[:5]))),
    Change(
        "a cache answers the previous query", "outranked", search=lambda s, q, k: s.system.search(s.queries[-2:][0], k)
    ),
    Change(
        "updates: the top five go oldest first",
        "outranked",
        dataset="synthetic",
        read=lambda m: _oldest_first(m[:5]) + m[5:],
    ),
    Change("one result is another user's", "outranked", search=_with_another_users),
    Change("paging starts at the second result", "cut-off", read=lambda found: found[1:]),
    Change("no more than 25 results come", "cut-off", read=lambda found: found[:25]),
    Change("each result drags its neighbour along", "cut-off", search=_with_neighbours),
    Change("results are whole JSON records", "cut-off", read=_as_records),
    Change("k is ignored", "cut-off", search=lambda store, query, k: store.system.search(query, 3 * k)),
    Change("dates come back a day late", "damaged", read=returned_time(lambda time: time + timedelta(days=1))),
    Change("results lose their speaker", "damaged", read=returned_text(lambda text: text.partition(": ")[2])),
    replace(
        PARAPHRASER,
        name="a paraphraser keeps only first sentences",
        stage="damaged",
        read=returned_text(lambda text: re.split(r"(?<=[.!?]) ", text)[0]),
        base=PARAPHRASER,
    ),
    replace(
        UNTRACEABLE,
        name="a paraphraser without sources loses its dates",
        stage="damaged",
        read=lambda found: without_sources(returned_time(lambda time: None)(found)),
        base=UNTRACEABLE,
    ),
    _write("vectors are one row out of step", "outranked", "dense", tamper=edited_vectors(_misaligned)),
    _write("vectors are cut to 96 dimensions", "outranked", "dense", tamper=edited_vectors(_first_dimensions)),
    _write("the assistant's turns are skipped", "not-stored", "dense", "synthetic", write=_users_only),
    _write("the year is lost", "damaged", "dense", write=stored_time(lambda time: time.replace(year=1900))),
    Change("results go in the order of time", "outranked", "dense", read=_oldest_first),
    Change(
        "one result a session is allowed",
        "cut-off",
        "dense",
        read=lambda m: [x for i, x in enumerate(m) if x.time not in {y.time for y in m[:i]}],
    ),
    Change("previews come in place of texts", "damaged", "dense", read=returned_text(lambda text: text[:200])),
    _write("created_at is not passed", "damaged", "mem0", write=stored_time(lambda time: None)),
    _write(
        "only each exchange's first turn is added",
        "not-stored",
        "mem0",
        write=lambda s: [replace(s, turns=s.turns[::2])],
    ),
    Change("top_k is left at mem0's default", "cut-off", "mem0", tamper=_mem0_search()),
    Change("the threshold is raised to 0.6", "cut-off", "mem0", tamper=_mem0_search(top_k=30, threshold=0.6)),
    Change("results go newest first", "outranked", "mem0", read=lambda found: _oldest_first(found)[::-1]),
    Change("a second user's store is searched too", "outranked", "mem0", "smoke", search=_with_another_users),
]
