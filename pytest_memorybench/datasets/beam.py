"""BEAM: single chats of up to ten million tokens, probed for ten abilities and scored by rubric."""

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pytest_memorybench.core.question import History, Question
from pytest_memorybench.core.types import Session, Turn
from pytest_memorybench.datasets.assemble import from_histories
from pytest_memorybench.datasets.base import About, Dataset, DatasetRequest, Pin
from pytest_memorybench.datasets.download import ensure
from pytest_memorybench.datasets.fields import Field
from pytest_memorybench.datasets.history_cache import cached_histories
from pytest_memorybench.datasets.reading import is_parquet, read_object, read_records, read_rows
from pytest_memorybench.support.errors import UsageError

LOADER_VERSION = 2
_BASE = "https://raw.githubusercontent.com/mohammadtavakoli78/BEAM/b2a3ee8ba12d68f83143dda191097dc3e028ddd3/chats"
_TIERS = {"100k": 20, "500k": 35, "1m": 35, "10m": 10}
_DEFAULT_TIER = "100k"
_CHAT, _QUESTIONS = "chat.json", "probing_questions/probing_questions.json"
# Lines of a hash and a name. The 36 chats that it lacks, of the 1M and 10M tiers, are pinned by their commit alone.
_SHA256 = {
    name: sha256
    for sha256, name in map(str.split, Path(__file__).with_name("beam.sha256").read_text("ascii").splitlines())
}


def _pins(tier: str) -> tuple[Pin, ...]:
    names = (f"{tier.upper()}/{chat}/{file}" for chat in range(1, _TIERS[tier] + 1) for file in (_CHAT, _QUESTIONS))
    return tuple(Pin(f"beam/{name}", f"{_BASE}/{name}", sha256=_SHA256.get(name)) for name in names)


ABOUT = About(
    summary="20 chats of about 100,000 tokens, probed for ten abilities",
    licence="CC BY-SA 4.0",
    shareable=True,
    questions=400,
    default_variant=_DEFAULT_TIER,
    variants={tier: f"the {n} chats of the {tier.upper()} tier" for tier, n in _TIERS.items() if tier != _DEFAULT_TIER},
    files={None if tier == _DEFAULT_TIER else tier: _pins(tier) for tier in _TIERS},
)

_GOLD_KEYS = ("answer", "ideal_response", "ideal_answer", "ideal_summary", "expected_compliance")
# It starts the generator's note on which step of its plan a message covers, such as "->-> 1,4) Hobbies: ...".
_PLAN_MARKER = "->->"
_LONGEST_LITERAL = 1_000_000


class _Chat(NamedTuple):
    tier: str | None
    name: str
    messages: Path
    questions: Path


def open_dataset(request: DatasetRequest) -> Dataset:
    data, tier = request.data, request.variant or _DEFAULT_TIER
    key, encoding = ["beam", LOADER_VERSION, tier], request.encoding
    if data and not data.is_dir() and is_parquet(data):
        histories = cached_histories(
            [data], None, key, lambda: (_from_row(row, tier) for row in read_rows(data, 1)), str(data)
        )
    else:
        chats = _own_chats(data, request.variant) if data else _pinned_chats(request.variant)
        files = [file for chat in chats for file in (chat.messages, chat.questions)]
        histories = cached_histories(
            files, encoding, key, lambda: (_from_files(chat, encoding) for chat in chats), str(data or "beam")
        )
    return from_histories(request, ABOUT, histories, loader_version=LOADER_VERSION)


def _pinned_chats(variant: str | None) -> list[_Chat]:
    files = [ensure(pin) for pin in ABOUT.pins(variant)]
    return [_chat(messages) for messages in files[::2]]


def _own_chats(data: Path, variant: str | None) -> list[_Chat]:
    files = [data]
    if data.is_dir():
        folders = {file.parent for name in (_CHAT, f"{_CHAT}.gz") for file in data.rglob(name)}
        # A chat of the 10M tier keeps the parts that it was joined from in folders below it.
        files = [_plain_or_packed(folder / _CHAT) for folder in folders if folders.isdisjoint(folder.parents)]
    chats = sorted(map(_chat, files), key=lambda chat: (len(chat.name), chat.name))
    if variant or len({chat.tier for chat in chats} - {None}) > 1:
        chats = [chat for chat in chats if chat.tier in (None, variant or _DEFAULT_TIER)]
    if not chats:
        of_tier = f" of the {variant or _DEFAULT_TIER} tier" if files else ""
        raise UsageError(
            f"{data} holds no {_CHAT}{of_tier}. Name a folder of BEAM's chats, and its tier as the variant."
        )
    return chats


def _chat(messages: Path) -> _Chat:
    folder = messages.absolute().parent
    questions = _plain_or_packed(folder / _QUESTIONS)
    if not questions.is_file():
        raise UsageError(f"{messages} has no questions. Put them in {folder / _QUESTIONS}.")
    tier = folder.parent.name.lower() if folder.parent.name.lower() in _TIERS else None
    return _Chat(tier, f"{tier or 'chat'}-{folder.name}", messages, questions)


def _plain_or_packed(path: Path) -> Path:
    return path if path.exists() else path.with_name(f"{path.name}.gz")


def _from_files(chat: _Chat, encoding: str | None) -> History:
    batches = (batch for record in read_records(chat.messages, encoding) for batch in _batches(record))
    return _history(chat.name, batches, read_object(chat.questions, encoding))


def _from_row(row: Field, tier: str) -> History:
    """Parquet holds the questions as a Python literal, which is parsed and never run."""
    literal = row["probing_questions"]
    if len(literal.text()) > _LONGEST_LITERAL:
        raise literal.error(f"it is longer than {_LONGEST_LITERAL:,} characters, the limit")
    try:
        literal.value = ast.literal_eval(literal.text().strip())
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        raise literal.error("it is not a Python literal") from None
    batches = (batch for record in row["chat"] for batch in _batches(record))
    return _history(f"{tier}-{row['conversation_id'].words()}", batches, literal)


def _batches(record: Field) -> list[Field]:
    """The batches of messages in a record: one, or several where the 10M tier wraps them in plans."""
    if isinstance(record.value, dict) and (plans := [key for key in record.value if key.startswith("plan-")]):
        return [batch for plan in plans for batch in record[plan].optional_list()]
    return [record]


def _history(name: str, batches: Iterator[Field], probes: Field) -> History:
    sessions: list[Session] = []
    for batch in batches:
        messages = list(_leaves(batch["turns"] if isinstance(batch.value, dict) else batch, list))
        time = next(filter(None, (message["time_anchor"].date() for message in messages)), None)
        if turns := tuple(turn for turn in map(_turn, messages) if turn.text):
            sessions.append(Session(f"s{len(sessions) + 1}", time, turns))
    known = {turn.id for session in sessions for turn in session.turns}
    questions = [
        _question(item, name, str(ability), position, known)
        for ability in probes.mapping()
        for position, item in enumerate(probes[ability])
    ]
    return History(name, tuple(sessions), tuple(questions))


def _leaves(field: Field, *containers: type) -> Iterator[Field]:
    if not isinstance(field.value, containers):
        yield field
        return
    for child in [field[key] for key in field.value] if isinstance(field.value, dict) else field:
        yield from _leaves(child, *containers)


def _turn(message: Field) -> Turn:
    role = message["role"].role()
    return Turn(f"m{message['id'].integer()}", role, role, message["content"].text().partition(_PLAN_MARKER)[0].strip())


def _question(item: Field, history: str, ability: str, position: int, known: set[str]) -> Question:
    checklist = tuple(point.words() for point in item["rubric"])
    if not checklist:
        raise item["rubric"].error("it is empty")
    cited = (f"m{leaf.text().strip()}" for leaf in _leaves(item["source_chat_ids"], list, dict) if not leaf.absent)
    category, answerable = ability.replace("_", "-"), ability != "abstention"
    return Question(
        id=f"{history}-{category}-{position}",
        history=history,
        category=category,
        text=item["question"].words(),
        answer=next(filter(None, (item[key].optional_words() for key in _GOLD_KEYS)), "; ".join(checklist)),
        evidence=tuple(turn for turn in dict.fromkeys(cited) if answerable and turn in known),
        answerable=answerable,
        grading="ordering" if ability == "event_ordering" else "checklist",
        checklist=checklist,
    )
