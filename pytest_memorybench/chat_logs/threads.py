"""Telling which conversation a request continues, in logs that have no session ids."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterator, Sequence

from pytest_memorybench.chat_logs.entries import LogEntry
from pytest_memorybench.chat_logs.messages import LogMessage
from pytest_memorybench.chat_logs.repeats import alike

# Less text than this, such as a greeting and its reply, can open many conversations.
_DISTINCTIVE_CHARS = 200
_MOST_CANDIDATES = 20


class Threads:
    """A request continues the conversation whose last request and reply it carries, or whose response it names."""

    def __init__(self, database: sqlite3.Connection, entry_of: Callable[[int], LogEntry]) -> None:
        self._database, self._entry_of = database, entry_of
        database.execute("CREATE TABLE links (key BLOB, thread INTEGER, entry INTEGER)")
        database.execute("CREATE INDEX links_by_key ON links (key)")

    def thread_of(self, number: int, entry: LogEntry) -> int:
        """The number of the thread's first entry. Entries must come oldest first."""
        starts = list(_digests(entry.user, entry.messages))
        thread = self._named(entry) or self._by_start(entry, starts) or self._by_window(entry) or number
        keys = [starts[-1], _ending(entry.user, entry.messages)]
        if entry.carried and entry.carried + 1 < len(starts):
            # For another reply to the same request.
            keys.append(starts[entry.carried])
        if entry.response:
            keys.append(entry.response.encode())
        if entry.time is None and thread == number:
            # Without dates, the longest request may come first.
            keys += [b"within" + start for start in starts]
        self._database.executemany("INSERT INTO links VALUES (?, ?, ?)", [(key, thread, number) for key in keys])
        return thread

    def _links(self, key: bytes, most: int = 1) -> list[tuple[int, int, int]]:
        query = "SELECT rowid, thread, entry FROM links WHERE key = ? ORDER BY rowid DESC LIMIT ?"
        return self._database.execute(query, (key, most)).fetchall()

    def _named(self, entry: LogEntry) -> int | None:
        return next((thread for _, thread, _ in self._links(entry.previous.encode())), None) if entry.previous else None

    def _by_start(self, entry: LogEntry, starts: Sequence[bytes]) -> int | None:
        """For a request that carries all earlier messages."""
        if entry.time is None:
            for _, thread, _ in self._links(b"within" + starts[-1]):
                return thread
        # An opening that is said again at another time begins another conversation.
        for length in range(len(starts) - (not entry.carried), 0, -1):
            for row, thread, _ in self._links(starts[length - 1]):
                if sum(len(message.text) for message in entry.messages[:length]) < _DISTINCTIVE_CHARS:
                    self._database.execute("DELETE FROM links WHERE rowid = ?", (row,))
                return thread
        return None

    def _by_window(self, entry: LogEntry) -> int | None:
        """For a request that carries only the latest messages. A log without responses lacks the last of them."""
        for length in (entry.carried, entry.carried - 1):
            earlier = entry.messages[: max(length, 0)]
            for row, thread, number in self._links(_ending(entry.user, earlier), _MOST_CANDIDATES) if earlier else ():
                before = self._entry_of(number).messages
                # One that carries the start exactly has had its turn in `_by_start`.
                if before != earlier and all(map(alike, reversed(before), reversed(earlier))):
                    self._database.execute("DELETE FROM links WHERE rowid = ?", (row,))
                    return thread
        return None


def _digests(user: str, messages: Sequence[LogMessage]) -> Iterator[bytes]:
    """That of the first message, of the first two, and so on."""
    digest = hashlib.blake2b(user.encode(), digest_size=12)
    for role, text in messages:
        digest.update(f"\0{role}\0{text}".encode())
        yield digest.digest()


def _ending(user: str, messages: Sequence[LogMessage]) -> bytes:
    """A digest of the last message, and of the one before it unless the last is long enough to be told apart."""
    *_, digest = _digests(user, messages[-1 if len(messages[-1].text) >= _DISTINCTIVE_CHARS // 5 else -2 :])
    return b"ending" + digest
