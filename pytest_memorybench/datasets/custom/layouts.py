"""Sorting a file's records into conversations, from any of the layouts: nested, a row each, or LoCoMo's."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from pytest_memorybench.datasets.custom.findings import quoted
from pytest_memorybench.datasets.custom.records import EXPECTATIONS, Record
from pytest_memorybench.support.wording import listed

FORMAT = 1
_WHEN = ("date", "time")
_TURN = ("text", "speaker", "role", "id", *_WHEN)
_QUESTION = ("question", "answer", "evidence", "category", "answerable", "id", *_WHEN, *EXPECTATIONS)
_CONVERSATION = ("sessions", "turns", "questions", "id", "conversation", "format")
_LOCOMO_SESSION = re.compile(r"session(\d{1,9})")


@dataclass
class SessionDraft:
    turns: list[Record]
    # The record and the field that hold its date. Without them it has that of its first turn.
    dated_by: tuple[Record, str] | None = None
    number: int | None = None
    # The name that the file gives it.
    label: str | None = None


@dataclass
class ConversationDraft:
    """A conversation whose records are found but not yet read."""

    source: Record
    id: str | None
    sessions: list[SessionDraft] = field(default_factory=list)
    # Turns that are in no session of their own: their `session` field, or else their day, groups them.
    loose_turns: list[Record] = field(default_factory=list)
    questions: list[Record] = field(default_factory=list)
    locomo: bool = False
    # In LoCoMo's layout, the speaker who takes the assistant's role.
    second_speaker: str | None = None


class UnknownLayout(Exception):
    """The file is in none of the layouts. One sentence on that helps more than a problem for each record."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"it is in no known layout: {cause}. A conversation holds `questions`, and `sessions` of `turns`, "
            "each with `speaker` and `text`. For chat logs, use `memorybench import`."
        )


def check_has_turns(drafts: Sequence[ConversationDraft]) -> None:
    in_sessions = [turn for draft in drafts for session in draft.sessions for turn in session.turns]
    turns = [*in_sessions, *(turn for draft in drafts for turn in draft.loose_turns)]
    if drafts and not any(turn.mentions("text") for turn in turns):
        fields = listed(map(quoted, (turns[0] if turns else drafts[0].source).spellings()))
        raise UnknownLayout(f"no turn with `text` was found, only fields such as {fields}")


def drafts_of(records: Sequence[Record]) -> list[ConversationDraft]:
    drafts: list[ConversationDraft] = []
    rows: list[Record] = []
    for record in records:
        if (number := record.name("format")) and number.isdecimal() and number != str(FORMAT):
            record.problem(f"this version reads format {FORMAT}, not {quoted(number)}. Upgrade pytest-memorybench.")
        if "conversations" in record:
            record.expect(("conversations", "questions", "format"))
            drafts += map(_conversation, record.records("conversations"))
            rows += record.records("questions")
        elif record.nests("conversation") or any(map(record.mentions, ("sessions", "turns", "questions"))):
            drafts.append(_conversation(record))
        elif flat := _flat_locomo(record):
            drafts += flat
        elif list(record) not in ([], ["format"]):
            rows.append(record)
    _add_rows(drafts, rows)
    return drafts


def _conversation(record: Record) -> ConversationDraft:
    if record.nests("conversation"):
        return _locomo(record)
    if not {"sessions", "turns"} & {*record} and any(_LOCOMO_SESSION.fullmatch(key) for key in record):
        raise UnknownLayout("its numbered sessions stand beside the questions, and not under LoCoMo's `conversation`")
    record.expect((*_CONVERSATION, *_WHEN) if "turns" in record else _CONVERSATION)
    draft = ConversationDraft(
        record, record.name("id") or record.name("conversation"), questions=record.records("questions")
    )
    if "sessions" in record and "turns" in record:
        record.problem("it has both sessions and turns. Move the turns into a session.")
    for session in record.records("sessions"):
        session.expect(("turns", "id", "session", *_WHEN))
        label = next(
            (session.name(key) for key in ("id", "session") if key in session and not session.nests(key)), None
        )
        draft.sessions.append(SessionDraft(session.records("turns"), (session, "date"), label=label))
    if "turns" in record and ("date" in record or "time" in record):
        draft.sessions.append(SessionDraft(record.records("turns"), (record, "date")))
    else:
        draft.loose_turns = record.records("turns")
    for turn in [turn for session in draft.sessions for turn in session.turns]:
        turn.expect(_TURN)
    for turn in draft.loose_turns:
        turn.expect((*_TURN, "session"))
    for question in draft.questions:
        question.expect(_QUESTION)
    return draft


def _locomo(record: Record) -> ConversationDraft:
    """A conversation in LoCoMo's layout. Its observations and summaries are skipped, since they hold the answers."""
    draft = ConversationDraft(record, record.name("id"), questions=record.records("questions"), locomo=True)
    for body in record.records("conversation"):
        draft.second_speaker = body.name("speakerb")
        for number, key in sorted((int(found[1]), key) for key in body if (found := _LOCOMO_SESSION.fullmatch(key))):
            draft.sessions.append(SessionDraft(body.records(key), (body, f"{key}datetime"), number))
    for question in draft.questions:
        question.expect((*_QUESTION, "adversarialanswer"))
    return draft


def _flat_locomo(record: Record) -> list[ConversationDraft]:
    """mem0's copy of LoCoMo: conversations under their numbers, with a time on each turn in place of sessions."""
    if not all(key.isdecimal() and record.nests(key) for key in record):
        return []
    drafts = []
    for name, body in [(key, body) for key in record for body in record.records(key)]:
        turns = body.records("conversation")
        sessions = [SessionDraft(list(run)) for _, run in itertools.groupby(turns, lambda turn: turn.text("date"))]
        speakers = list(dict.fromkeys(turn.name("speaker") for turn in turns))
        questions = body.records("question") + body.records("questions")
        for question in questions:
            question.expect((*_QUESTION, "adversarialanswer"))
        second = speakers[1] if len(speakers) > 1 else None
        drafts.append(ConversationDraft(body, name, sessions, questions=questions, locomo=True, second_speaker=second))
    return drafts


def _add_rows(drafts: list[ConversationDraft], rows: Sequence[Record]) -> None:
    named = {_spelling(draft.id): draft for draft in drafts if draft.id}
    owners = [row.name("conversation") for row in rows]
    usual = {_spelling(name): name for name, _ in reversed(Counter(filter(None, owners)).most_common())}
    for row, name in zip(rows, owners, strict=True):
        if name and (key := _spelling(name)) not in named:
            drafts.append(named.setdefault(key, ConversationDraft(row, usual[key])))
    if rows and not drafts:
        drafts.append(ConversationDraft(rows[0], None))
    for row, name in zip(rows, owners, strict=True):
        if name or len(drafts) == 1:
            _add_row(named[_spelling(name)] if name else drafts[0], row)
        else:
            row.problem("it does not say which conversation it belongs to. Fill in `conversation`.")


def _spelling(name: str) -> str:
    """A name without the capitals and the full stop that autocorrection adds."""
    return name.casefold().rstrip(".")


def _add_row(draft: ConversationDraft, row: Record) -> None:
    row.expect((*_TURN, *_QUESTION, "conversation", "session", "format"))
    if "question" in row and "text" in row:
        row.problem("it has both a turn's text and a question. Give each a row, and quote a cell that holds a comma.")
    elif "question" in row or "answer" in row or "evidence" in row:
        draft.questions.append(row)
    else:
        draft.loose_turns.append(row)
        for name in [name for name in EXPECTATIONS if name in row and name != "tags"]:
            row.warn(f"`{name}` is filled in on a turn, and was ignored. It belongs in a question's row.")
