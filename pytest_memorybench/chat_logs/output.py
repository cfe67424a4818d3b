"""The dataset that an import builds, and its file, which stays within the limits of the dataset `custom`."""

import json
import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_memorybench.datasets.custom.decoding import MAX_BYTES, MOST_OF
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.files import atomic_open

_SUFFIXES = (".json", ".jsonl", ".yaml", ".yml")
# With these escaped, the JSON is YAML too, and no editor takes one for the end of a line.
_NOT_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufffe\uffff]")
# The most that the layout adds, in bytes, opening brackets and separators. A session's includes its conversation's.
_PER_TURN, _PER_SESSION = (64, 1, 4), (200, 5, 12)
# A question with the turns that are planted for it, or with its quote.
_PER_QUESTION = (4000, 40, 200)


@dataclass(eq=False, slots=True)
class ChatTurn:
    """A turn. It gets its id when the file is written, so that a planted one is numbered like the others."""

    role: str
    text: str


@dataclass(slots=True)
class ChatSession:
    """A session. Its time is in seconds since 1970."""

    time: float | None
    turns: list[ChatTurn]


@dataclass(frozen=True)
class ChatQuestion:
    question: str
    answer: str
    category: str
    evidence: ChatTurn
    tag: str
    # Each outdated turn, with the value that it gives.
    stale: Sequence[tuple[ChatTurn, str]] = ()
    quote: str | None = None


@dataclass
class Conversation:
    id: str
    sessions: list[ChatSession]
    questions: list[ChatQuestion] = field(default_factory=list)

    def turns(self) -> list[ChatTurn]:
        return [turn for session in self.sessions for turn in session.turns]


class Room:
    """What is left of the loader's limits, once this many questions have their share."""

    def __init__(self, questions: int) -> None:
        limits = (MAX_BYTES, *(most for most, _ in MOST_OF.values()))
        self._left = [limit - (questions + 1) * each for limit, each in zip(limits, _PER_QUESTION, strict=True)]

    def take(self, texts: Sequence[str]) -> bool:
        """Take room for a session of these turns, if there is enough."""
        written = _json(texts)
        own = (len(written.encode()), *(sum(map(written.count, characters)) for characters in MOST_OF))
        needs = (
            size + len(texts) * turn + session for size, turn, session in zip(own, _PER_TURN, _PER_SESSION, strict=True)
        )
        left = [free - need for free, need in zip(self._left, needs, strict=True)]
        if fits := min(left) >= 0:
            self._left = left
        return fits


def check_target(path: Path) -> None:
    if os.path.lexists(path):
        raise UsageError(f"{path} exists, and is left as it is. Name a new file with --out, or delete it.")
    if path.suffix.lower() not in _SUFFIXES:
        raise UsageError(
            f"The dataset is written as JSON, so --out must end in .json, .jsonl or .yaml, not {path.name!r}."
        )
    folder = next(folder for folder in path.absolute().parents if os.path.lexists(folder))
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UsageError(f"{path} cannot be written, since {folder} is not a writable folder. Change --out.")


def write(path: Path, conversations: Iterable[Conversation]) -> None:
    """JSON Lines for a name in .jsonl. Otherwise JSON, with a line for each turn and question, for review."""
    json_lines = path.suffix.lower() == ".jsonl"
    with atomic_open(path) as file:
        file.write(b"" if json_lines else b'{"conversations": [\n')
        for number, conversation in enumerate(conversations):
            file.write(b"" if json_lines or not number else b",\n")
            file.writelines(piece.encode() for piece in _pieces(conversation, "" if json_lines else "\n "))
            file.write(b"\n" if json_lines else b"")
        file.write(b"" if json_lines else b"\n]}\n")
        # Fails, and so keeps it, if a file of this name has appeared since `check_target`.
        path.touch(exist_ok=False)


def _pieces(conversation: Conversation, gap: str) -> Iterator[str]:
    ids = {
        turn: f"D{number}:{place}"
        for number, session in enumerate(conversation.sessions, 1)
        for place, turn in enumerate(session.turns, 1)
    }
    questions = (_question(f"{conversation.id}-q{n:03d}", asked, ids) for n, asked in enumerate(conversation.questions))
    yield f'{{"id": {_json(conversation.id)}, "questions": [{",".join(gap + _json(each) for each in questions)}],'
    yield f'{gap}"sessions": ['
    for number, session in enumerate(conversation.sessions):
        date = time.strftime('"date": "%Y-%m-%dT%H:%M:%S", ', time.gmtime(session.time)) if session.time else ""
        written = (gap + _json({"id": ids[turn], "role": turn.role, "text": turn.text}) for turn in session.turns)
        yield f'{"," if number else ""}{gap}{{{date}"turns": [{",".join(written)}]}}'
    yield "]}"


def _question(name: str, asked: ChatQuestion, ids: dict[ChatTurn, str]) -> dict[str, Any]:
    # The values let a result that cites no turn be seen as outdated. Unquoted, a number would be read as an id.
    values = [f'"{value}"' if value.isdecimal() else value for _, value in asked.stale]
    fields = {
        "id": name,
        "question": asked.question,
        "answer": asked.answer,
        "category": asked.category,
        "evidence": [ids[asked.evidence]],
        "stale": [*(ids[turn] for turn, _ in asked.stale), *values],
        "quote": asked.quote,
        "tags": [asked.tag],
    }
    return {key: value for key, value in fields.items() if value}


def _json(value: object) -> str:
    return _NOT_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))
