"""Embeddings on disk: one SQLite file for each model, shared by all workers.

A cache that cannot be read is empty, and one that cannot be written keeps nothing: neither is an error.
"""

import contextlib
import hashlib
import sqlite3
import threading
import zlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from pytest_memorybench.support.paths import cache_dir

FORMAT = 1
_BUSY_SECONDS = 10.0
_TABLE = "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL, checksum INTEGER NOT NULL)"


class VectorCache:
    def __init__(self, model_digest: str) -> None:
        self._file = f"{model_digest[:32]}.sqlite"
        self._lock = threading.Lock()

    def read(self, texts: Iterable[str]) -> dict[str, bytes]:
        found: dict[str, bytes] = {}

        def select(database: sqlite3.Connection) -> None:
            database.execute("BEGIN")
            for text in texts:
                key = _key(text)
                row = database.execute("SELECT vector, checksum FROM vectors WHERE key = ?", (key,)).fetchone()
                if row and isinstance(row[0], bytes) and zlib.crc32(key + row[0]) == row[1]:
                    found[text] = row[0]

        self._use(select, create=False)
        return found

    def write(self, vectors: Mapping[str, bytes]) -> None:
        rows = [(key := _key(text), vector, zlib.crc32(key + vector)) for text, vector in vectors.items()]

        def insert(database: sqlite3.Connection) -> None:
            # Waiting for the disk would slow every search; what a power cut damages is computed again.
            database.execute("PRAGMA synchronous = OFF")
            database.execute("BEGIN IMMEDIATE")
            database.execute(_TABLE)
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)
            database.execute("COMMIT")

        self._use(insert, create=True)

    def _use(self, action: Callable[[sqlite3.Connection], None], *, create: bool) -> None:
        path = cache_dir() / f"embeddings-{FORMAT}" / self._file
        with self._lock, contextlib.suppress(OSError):
            try:
                with contextlib.closing(_connect(path, create)) as database:
                    action(database)
            except sqlite3.Error as error:
                # Damage has the base class; a full, busy or read-only disk has a subclass.
                if type(error) is sqlite3.DatabaseError:
                    path.unlink()


def _connect(path: Path, create: bool) -> sqlite3.Connection:
    if create:
        path.parent.mkdir(parents=True, exist_ok=True)
    elif not path.exists():
        raise FileNotFoundError(path)
    return sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)


def _key(text: str) -> bytes:
    return hashlib.sha256(text.encode("utf-8")).digest()
