"""LongMemEval: each question has a history of its own, in which a few sessions hold the answer."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from pytest_memorybench.core.question import Grading, History, Question, ScoringRules
from pytest_memorybench.core.types import Session, Turn
from pytest_memorybench.datasets.assemble import from_histories
from pytest_memorybench.datasets.base import HUB, About, Dataset, DatasetRequest, Pin
from pytest_memorybench.datasets.download import ensure
from pytest_memorybench.datasets.fields import Field
from pytest_memorybench.datasets.history_cache import cached_histories
from pytest_memorybench.datasets.reading import read_records

LOADER_VERSION = 1
_BASE = f"{HUB}/datasets/xiaowu0162/longmemeval-cleaned/resolve/98d7416c24c778c2fee6e6f3006e7a073259d48f"


def _pinned(name: str, size: int, sha256: str) -> tuple[Pin]:
    return (Pin(f"longmemeval/longmemeval_{name}.json", f"{_BASE}/longmemeval_{name}.json", size, sha256),)


ABOUT = About(
    summary="a chat history of about 48 sessions for each question",
    licence="MIT",
    shareable=True,
    questions=500,
    default_variant="s",
    variants={
        "oracle": "only the sessions that hold the evidence",
        "m": "about 500 sessions for each question",
        "official": "the official retrieval protocol: user turns only, 419 questions",
    },
    files={
        None: _pinned("s_cleaned", 277_383_467, "d6f21ea9d60a0d56f34a05b609c79c88a451d2ae03597821ea3d5a9678c3a442"),
        "oracle": _pinned("oracle", 15_388_478, "821a2034d219ab45846873dd14c14f12cfe7776e73527a483f9dac095d38620c"),
        "m": _pinned("m_cleaned", 2_737_100_077, "9d79e5524794a2e6900a3aa9cb7d9152c5a3e8319c9a87c25494ba1eacee495f"),
    },
)

_BY_SESSION = ScoringRules(
    gated=("session_recall_any@5", "session_recall_all@5", "recall@1k_tokens", "content_hit@10", "accuracy"),
    found="session_recall_any@5",
)
# Every session of `oracle` is evidence, so only turns tell providers apart there.
_RULES = {"oracle": ScoringRules(), "official": replace(_BY_SESSION, session_ndcg="longmemeval")}
_GRADING: dict[str, Grading] = {
    "temporal-reasoning": "temporal",
    "knowledge-update": "update",
    "single-session-preference": "preference",
}


class _Haystack(NamedTuple):
    sessions: list[Session]
    # Our ids of the turns that carry `has_answer`, each with its session's.
    marked: dict[str, str]
    # The dataset's session ids, each with ours. One can occur twice.
    renamed: list[tuple[str, str]]


def open_dataset(request: DatasetRequest) -> Dataset:
    path = request.data or ensure(ABOUT.pins(request.variant)[0])
    official, encoding = request.variant == "official", request.encoding
    histories = cached_histories(
        [path], encoding, ["longmemeval", LOADER_VERSION, official], lambda: _read(path, encoding, official), str(path)
    )
    rules = _RULES.get(request.variant or "", _BY_SESSION)
    return from_histories(request, ABOUT, histories, loader_version=LOADER_VERSION, rules=rules)


def _read(path: Path, encoding: str | None, official: bool) -> Iterator[History]:
    for record in read_records(path, encoding):
        haystack = _haystack(record, user_only=official)
        question = _question(record, haystack, official)
        if question.evidence or not official:
            yield History(question.id, tuple(haystack.sessions), (question,))


def _haystack(record: Field, user_only: bool) -> _Haystack:
    """A question's sessions, numbered anew by time, because the dataset's own ids reveal which are evidence."""
    names, dates, chats = (list(record[f"haystack_{part}"]) for part in ("session_ids", "dates", "sessions"))
    if not len(names) == len(dates) == len(chats):
        raise record.error(f"it has {len(chats)} sessions, but {len(names)} session ids and {len(dates)} dates")
    listed = [(date.date(), name.words(), chat) for date, name, chat in zip(dates, names, chats, strict=True)]
    if all(time for time, _, _ in listed):
        listed.sort(key=lambda item: item[0] or datetime.min)
    haystack = _Haystack([], {}, [])
    for time, name, chat in listed:
        session = f"s{len(haystack.sessions) + 1}"
        turns: list[Turn] = []
        for message in chat:
            role, text = message["role"].role(), message["content"].text().strip()
            if text and (role == "user" or not user_only):
                turns.append(Turn(f"{session}:{len(turns) + 1}", role, role, text))
                if message["has_answer"].flag():
                    haystack.marked[turns[-1].id] = session
        if turns:
            haystack.sessions.append(Session(session, time, tuple(turns)))
            haystack.renamed.append((name, session))
    return haystack


def _question(record: Field, haystack: _Haystack, official: bool) -> Question:
    name, kind = record["question_id"].words(), record["question_type"].words()
    question = Question(
        id=name,
        history=name,
        category=kind,
        text=record["question"].words(),
        answer=record["answer"].words(),
        time=record["question_date"].date(),
    )
    if name.endswith("_abs"):
        # What these list as evidence is the near miss that makes them hard.
        return replace(question, category="abstention", answerable=False)
    gold = _answer_sessions(record)
    sessions = haystack.marked.values() if official else (ours for theirs, ours in haystack.renamed if theirs in gold)
    return replace(
        question,
        evidence=tuple(haystack.marked),
        evidence_sessions=tuple(dict.fromkeys(sessions)),
        grading=_GRADING.get(kind, "fact"),
    )


def _answer_sessions(record: Field) -> set[str]:
    present = {name.words() for name in record["haystack_session_ids"]}
    for name in record["answer_session_ids"]:
        if name.words() not in present:
            raise name.error(f"the session {name.words()!r} is not in haystack_session_ids")
    return {name.words() for name in record["answer_session_ids"]}
