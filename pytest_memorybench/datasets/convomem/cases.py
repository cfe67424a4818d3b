"""One of ConvoMem's cases as a history: conversations without dates, and the questions about them."""

import difflib
import re
from collections.abc import Iterator
from typing import NamedTuple

from pytest_memorybench.core.question import Grading, History, Question
from pytest_memorybench.core.types import Session, Turn
from pytest_memorybench.datasets.fields import Field
from pytest_memorybench.datasets.outline import digest_of

# For a question with a quotation that matches no message.
UNMATCHED_TAG = "unmatched-quotation"
# The share of the words of a quotation, or of a message, that the other must hold in the same order.
_LEAST_SHARED = 0.7


class QuestionKind(NamedTuple):
    folder: str
    # The numbers of evidence messages that it has a folder for.
    evidence: range
    grading: Grading


KINDS = {
    "user-facts": QuestionKind("user_evidence", range(1, 7), "fact"),
    "assistant-facts": QuestionKind("assistant_facts_evidence", range(1, 7), "fact"),
    "changing-facts": QuestionKind("changing_evidence", range(2, 7), "update"),
    "abstention": QuestionKind("abstention_evidence", range(1, 4), "fact"),
    "preference": QuestionKind("preference_evidence", range(1, 3), "rubric"),
    "implicit-connection": QuestionKind("implicit_connection_evidence", range(1, 4), "rubric"),
}


def context_size(case: Field) -> int:
    return len(_haystack(case)) if case["contextSize"].absent else case["contextSize"].integer()


def questions_in(case: Field) -> int:
    return len(list(_items(case)))


def read_case(case: Field, name: str, category: str) -> History:
    sessions: list[Session] = []
    by_key: dict[str, list[Session]] = {}
    for conversation in _haystack(case):
        session = _session(conversation, f"s{len(sessions) + 1}")
        if session.turns:
            sessions.append(session)
            for key in _keys(conversation):
                by_key.setdefault(key, []).append(session)
    tags = (f"context-{context_size(case)}",)
    questions = [
        _question(item, f"{name}-q{position}", name, category, tags, by_key)
        for position, item in enumerate(_items(case))
    ]
    # A case without filler lists its conversations in the order of their questions, which would give the evidence away.
    questions.sort(key=lambda question: digest_of(question.text))
    return History(name, tuple(sessions), tuple(questions))


def _items(case: Field) -> Field:
    return case["evidenceItems" if case["evidence_items"].absent else "evidence_items"]


def _haystack(case: Field) -> list[Field]:
    """A file of `evidence_questions` has no haystack: its items' own conversations together make one."""
    if case["evidence_items"].absent:
        return list(case["conversations"])
    own = (conversation for item in _items(case) for conversation in item["conversations"])
    return list({next(_keys(conversation)): conversation for conversation in own}.values())


def _keys(conversation: Field) -> Iterator[str]:
    """The keys that identify a conversation: its id, which may be null, and a hash of its text."""
    if name := conversation["id"].optional_words():
        yield f"id:{name}"
    yield digest_of([message["text"].value for message in conversation["messages"]])


def _session(conversation: Field, name: str) -> Session:
    turns: list[Turn] = []
    for message in conversation["messages"]:
        if text := message["text"].optional_words():
            role = "assistant" if message["speaker"].words().lower() == "assistant" else "user"
            turns.append(Turn(f"{name}:{len(turns) + 1}", role, role, text))
    return Session(name, None, tuple(turns))


def _question(
    item: Field, name: str, history: str, category: str, tags: tuple[str, ...], by_key: dict[str, list[Session]]
) -> Question:
    answerable = category != "abstention"
    gold = [_find(conversation, by_key) for conversation in item["conversations"]] if answerable else []
    turns = [turn for session in gold for turn in session.turns]
    quoted = [_quoted_turn(quote["text"].text(), turns) for quote in item["message_evidences"].optional_list()]
    return Question(
        id=name,
        history=history,
        category=category,
        text=item["question"].words(),
        answer=item["answer"].words(),
        evidence=tuple(dict.fromkeys(filter(None, quoted))),
        evidence_sessions=tuple(dict.fromkeys(session.id for session in gold)),
        answerable=answerable,
        grading=KINDS[category].grading if category in KINDS else "fact",
        tags=(*tags, UNMATCHED_TAG) if answerable and not all(quoted) else tags,
    )


def _find(conversation: Field, by_key: dict[str, list[Session]]) -> Session:
    # Text first: an id that two conversations share cannot mislead it.
    for key in reversed(list(_keys(conversation))):
        if key in by_key:
            return by_key[key][0]
    raise conversation.error("this evidence conversation is not among the case's conversations")


def _quoted_turn(quote: str, turns: list[Turn]) -> str | None:
    """The turn that is the quotation, or else the first that holds it, or else the one most like it."""
    wanted = _plain(quote)
    if holding := [turn for turn in turns if wanted and wanted in _plain(turn.text)]:
        return min(holding, key=lambda turn: _plain(turn.text) != wanted).id
    words = re.findall(r"\w+", wanted)
    shared = {turn.id: _shared_words(words, re.findall(r"\w+", _plain(turn.text))) for turn in turns}
    best = max(shared, key=shared.__getitem__, default=None)
    return best if best and shared[best] else None


def _shared_words(quoted: list[str], said: list[str]) -> int:
    """How many words the two have in the same order; 0 if too few to be the same remark."""
    # Words scattered over a long message are chance, so only runs of three count, or a whole shorter text.
    least_run = min(3, len(quoted), len(said))
    blocks = difflib.SequenceMatcher(None, quoted, said, autojunk=False).get_matching_blocks()
    shared = sum(block.size for block in blocks if block.size >= least_run)
    of_message = shared >= _LEAST_SHARED * len(said) and 3 * shared >= len(quoted)
    return shared if of_message or shared >= _LEAST_SHARED * len(quoted) else 0


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())
