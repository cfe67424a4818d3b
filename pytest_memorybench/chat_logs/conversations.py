"""Reading log files into conversations: one for each user, and pooled ones for logs that name no user."""

import contextlib
import csv
import itertools
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pytest_memorybench.chat_logs.entries import EntryReader
from pytest_memorybench.chat_logs.omissions import Omissions
from pytest_memorybench.chat_logs.output import ChatSession, ChatTurn, Conversation, Room
from pytest_memorybench.chat_logs.spool import LoggedSession, Spool
from pytest_memorybench.datasets.custom.records import POOLED, conversation_id_of
from pytest_memorybench.datasets.reading import MAX_RECORD_CHARS, is_parquet, open_bytes, read_records, read_rows
from pytest_memorybench.support.decoding import open_text
from pytest_memorybench.support.errors import MemorybenchError, UsageError

# A pooled conversation is complete once it has this many turns and sessions.
_POOLED_TURNS, _POOLED_SESSIONS = 200, 10
# A user's single exchanges are one session while they are at most this many seconds apart.
_SAME_SESSION = 30 * 60

# Requests repeat their prompts and earlier messages, so logs pack far better than other text.
_MAX_UNPACKING = 500
_PARQUET_BATCH = 64
_SUFFIXES = {".json", ".jsonl", ".ndjson", ".csv", ".parquet"}


def read_conversations(
    files: Sequence[Path], encoding: str | None, room: Room, omissions: Omissions
) -> list[Conversation]:
    """As many as fit in `room`, each with its sessions oldest first."""
    reader = EntryReader(omissions)
    try:
        with contextlib.closing(Spool(omissions)) as spool:
            for file in files:
                for number, record in enumerate(_records_in(file, encoding, omissions), 1):
                    for entry in reader.read(record, str(file), number):
                        spool.add(entry)
            spool.join()
            return list(_conversations(spool, room, omissions))
    except sqlite3.Error as error:
        raise MemorybenchError(
            f"The logs could not be sorted on disk: {error}. Set TMPDIR to a folder with room for twice their text."
        ) from None


def _conversations(spool: Spool, room: Room, omissions: Omissions) -> Iterator[Conversation]:
    for user in spool.users():
        logged_sessions = _fitting(spool.sessions_of(user), room, omissions)
        if not user:
            yield from _pooled(map(_chat_session, logged_sessions))
        elif sessions := _joined(logged_sessions):
            yield Conversation(conversation_id_of(user), sessions)


def _fitting(logged_sessions: Iterable[LoggedSession], room: Room, omissions: Omissions) -> Iterator[LoggedSession]:
    for logged in logged_sessions:
        if room.take([message.text for message in logged.messages]):
            yield logged
        else:
            omissions.add("sessions past the size limit of a dataset's file")


def _chat_session(logged: LoggedSession) -> ChatSession:
    return ChatSession(logged.time, [ChatTurn(*message) for message in logged.messages])


def _joined(logged_sessions: Iterable[LoggedSession]) -> list[ChatSession]:
    sessions: list[ChatSession] = []
    open_until = 0.0
    for logged in logged_sessions:
        if logged.lone and logged.time and logged.time <= open_until:
            sessions[-1].turns += _chat_session(logged).turns
        else:
            sessions.append(_chat_session(logged))
        open_until = logged.time + _SAME_SESSION if logged.lone and logged.time else 0.0
    return sessions


def _pooled(sessions: Iterable[ChatSession]) -> Iterator[Conversation]:
    """What is left over joins the last conversation, so that none is short."""
    pools: list[list[ChatSession]] = []
    rest: list[ChatSession] = []
    size = 0
    for session in sessions:
        rest.append(session)
        size += len(session.turns)
        if size >= _POOLED_TURNS and len(rest) >= _POOLED_SESSIONS:
            pools.append(rest)
            rest, size = [], 0
    if rest:
        pools[-1:] = [[*pools[-1], *rest] if pools else rest]
    return (Conversation(f"{POOLED}{number}", pool) for number, pool in enumerate(pools, 1))


def log_files(paths: Sequence[Path]) -> list[Path]:
    """Each file once. A folder stands for the logs in it, at any depth."""
    files: dict[Path, Path] = {}
    for path in paths:
        found = sorted(file for file in path.rglob("*") if _suffix(file) in _SUFFIXES) if path.is_dir() else [path]
        if not (found := [file for file in found if file.is_file()]):
            cause = "holds no JSON, JSON Lines, CSV or Parquet file" if path.is_dir() else "is not a file"
            raise UsageError(f"{path} {cause}. Name the exported logs.")
        files |= {file.resolve(): file for file in found}
    return list(files.values())


def _records_in(path: Path, encoding: str | None, omissions: Omissions) -> Iterator[Any]:
    """A log file's records, one at a time: JSON, JSON Lines, CSV or Parquet."""
    with open_bytes(path) as file:
        start = file.read(1024)
    if len(start) < 1024 and not start.strip():
        omissions.add("empty files", where=str(path))
    elif start.startswith(b"PK\x03\x04"):
        raise UsageError(f"{path} is a zip archive or a workbook. Unpack it, or export the logs as JSON.")
    elif _suffix(path) == ".csv":
        yield from _csv_rows(path, encoding)
    elif is_parquet(path):
        yield from (row.value for row in read_rows(path, _PARQUET_BATCH))
    else:
        records = read_records(
            path, encoding, lambda fault: omissions.add("damaged lines", where=fault), _MAX_UNPACKING
        )
        yield from (record.value for record in records)


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _csv_rows(path: Path, encoding: str | None) -> Iterator[dict[str, str]]:
    csv.field_size_limit(MAX_RECORD_CHARS)
    with open_bytes(path) as file, open_text(file, path, encoding) as text:
        try:
            header = text.readline(MAX_RECORD_CHARS)
            # Excel separates cells by ";" in much of Europe, and by tabs when it saves UTF-16.
            separator = max(",;\t", key=header.count)
            yield from csv.DictReader(itertools.chain([header], text), delimiter=separator, strict=True)
        except csv.Error as error:
            raise UsageError(f"{path} is not CSV ({error}). Export the logs again, or as JSON.") from None
