"""A history without its text: what collection needs, and what is checked before any ingest."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from pytest_memorybench.core.question import History, Question
from pytest_memorybench.core.scored import OVERALL, DataHashes
from pytest_memorybench.datasets.base import Entry
from pytest_memorybench.support.errors import UsageError

_HASH_DIGITS = 16
_as_json = json.JSONEncoder(
    sort_keys=True, default=lambda v: v.isoformat() if isinstance(v, datetime) else str(v)
).encode
_LATER_FIELDS = ("after", "accept", "never", "choices", "absent_checks")


class Outline(NamedTuple):
    id: str
    # The length of its text, in characters.
    size: int
    # Of what is read, not of the bytes: another encoding, indentation or line ending leaves it as it is.
    digest: str
    entries: tuple[Entry, ...]
    # Of its sessions, and of each entry's question. A generator may leave them out, so that `digest` stands for them.
    sessions_hash: str = ""
    question_hashes: tuple[str, ...] = ()


def outline(history: History, where: str) -> Outline:
    """Check a history and sum it up. `where` names its source in errors."""
    _check(history, f"{where}, history {history.id!r}")
    sessions = [
        (session.id, session.time, [(turn.id, turn.speaker, turn.role, turn.text) for turn in session.turns])
        for session in history.sessions
    ]
    questions = [_scored_parts(question) for question in history.questions]
    text = _as_json(sessions)
    return Outline(
        history.id,
        sum(len(turn.text) for session in history.sessions for turn in session.turns),
        _sha256(f"[{_as_json(history.id)}, {text}, {_as_json(questions)}]"),
        tuple(Entry(question.id, history.id, question.category) for question in history.questions),
        _sha256(text)[:_HASH_DIGITS],
        # Without the id, which may be a position that changes as the data grows.
        tuple(digest_of([history.id, *parts[1:]])[:_HASH_DIGITS] for parts in questions),
    )


def hashes_of(outlines: Sequence[Outline]) -> DataHashes:
    questions: dict[str, str] = {}
    for item in outlines:
        hashes = item.question_hashes or [_sha256(item.digest + entry.id)[:_HASH_DIGITS] for entry in item.entries]
        questions.update(zip((entry.id for entry in item.entries), hashes, strict=True))
    return DataHashes({item.id: item.sessions_hash or item.digest[:_HASH_DIGITS] for item in outlines}, questions)


def digest_of(data: Any) -> str:
    return _sha256(_as_json(data))


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode("ascii")).hexdigest()


def refuse_repeats(ids: Iterable[str], kind: str, where: str) -> None:
    for name, count in Counter(ids).items():
        if count > 1:
            raise UsageError(f"{where}: the {kind} id {name!r} is used {count} times. Give each its own id.")


def _scored_parts(q: Question) -> list[Any]:
    """Listed by name, so that a field added to `Question` does not make every baseline incomparable."""
    asked = [q.id, q.category, q.text, q.time, q.answerable, q.in_overall]
    key = [q.answer, q.evidence, q.evidence_sessions, q.traps, q.stale_evidence, q.grading, q.checklist]
    # Fields that came after the first release count only where they are set.
    later = {name: value for name in _LATER_FIELDS if (value := getattr(q, name))}
    return [*asked, *key, *([later] if later else [])]


def _check(history: History, where: str) -> None:
    sessions = [session.id for session in history.sessions]
    turns = [turn.id for session in history.sessions for turn in session.turns]
    refuse_repeats(turns, "turn", where)
    refuse_repeats(sessions, "session", where)
    refuse_repeats([*sessions, *turns], "session or turn", where)
    if history.questions and not turns:
        raise UsageError(f"{where} has questions but no turns. Add its conversation, or remove it.")
    known_turns, known_sessions = set(turns), set(sessions)
    for question in history.questions:
        at = f"{where}, question {question.id!r}"
        if question.history != history.id:
            raise UsageError(f"{at} names another history, {question.history!r}. Make the two agree.")
        if question.category == OVERALL:
            raise UsageError(f"{at}: {OVERALL!r} is the name of the total score. Give the category another name.")
        if question.after is not None and question.after not in known_sessions:
            raise UsageError(f"{at} is asked after {question.after!r}, which is no session of the history. Correct it.")
        unknown = {*question.evidence, *question.stale_evidence} - known_turns
        if unknown := unknown | (set(question.evidence_sessions) - known_sessions):
            raise UsageError(f"{at}: the evidence {min(unknown)!r} is not in the history. Correct or remove it.")
