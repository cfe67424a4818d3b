"""Large datasets, read once into the cache: a small index for collection, and each history on its own.

A shelf is a zip file, so one history can be had without the others whatever the source was: gzip, Parquet, a folder.
"""

import atexit
import contextlib
import dataclasses
import json
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from pytest_memorybench import __version__
from pytest_memorybench.core.errors import UsageError
from pytest_memorybench.core.files import replacing, sha256_of
from pytest_memorybench.core.paths import cache_dir
from pytest_memorybench.core.question import History, Question
from pytest_memorybench.core.types import Session, Turn
from pytest_memorybench.datasets.base import Entry
from pytest_memorybench.datasets.locking import alone
from pytest_memorybench.datasets.memo import stamp
from pytest_memorybench.datasets.outline import Outline, digest_of, outline
from pytest_memorybench.datasets.progress import Ticker

FORMAT = 1

# Up to this many bytes, sources are known by their content too, which a coarse file clock cannot hide.
_HASHED = 8_000_000
_UNREADABLE = (OSError, EOFError, ValueError, KeyError, TypeError, RuntimeError, zipfile.BadZipFile, zlib.error)


class Shelf:
    def __init__(self, path: Path) -> None:
        # Held open, so that a run keeps its histories while another one replaces the shelf.
        self._archive = zipfile.ZipFile(path)
        self._path = path
        index = json.loads(self._archive.read("index.json"))
        if index["format"] != FORMAT:
            raise ValueError("another format")
        self.outlines = [
            Outline(name, size, digest, tuple(Entry(question, name, category) for question, category in entries))
            for name, size, digest, entries in index["histories"]
        ]
        self._positions = {item.id: position for position, item in enumerate(self.outlines)}

    def load(self, history: str) -> History:
        member = f"{self._positions[history]}.json"
        try:
            return _decode(json.loads(self._archive.read(member)))
        except _UNREADABLE as error:
            raise UsageError(f"The cached copy {self._path} is damaged ({error}). Delete it and run again.") from None


def shelve(sources: Sequence[Path], reading: Any, read: Callable[[], Iterable[History]], where: str) -> Shelf:
    """The histories that `read` makes of these files. `reading` is whatever else decides them, ready for JSON."""
    stamps = [stamp(source) for source in sources]
    contents = [sha256_of(s) for s in sources if s.is_file()] if sum(s[1] for s in stamps) <= _HASHED else None
    family = digest_of([reading, [s[0] for s in stamps]])[:16]
    name = f"{family}-{digest_of([FORMAT, __version__, stamps, contents])[:16]}.zip"
    path = cache_dir() / "datasets" / name
    if shelf := _existing(path):
        return shelf
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(alone(path.with_name(family)))
            tempfile.TemporaryFile(dir=path.parent).close()
        except OSError:
            path = _scratch_folder() / name
        if shelf := _existing(path):
            return shelf
        # Shelves of the files as they once were, and what a killed process left.
        for old in path.parent.glob(f"*{family}-*"):
            with contextlib.suppress(OSError):
                old.unlink()
        _write(path, read(), where)
        return Shelf(path)


def _existing(path: Path) -> Shelf | None:
    try:
        return Shelf(path)
    except _UNREADABLE:
        return None


def _scratch_folder() -> Path:
    """For a cache folder that cannot be written to."""
    folder = tempfile.mkdtemp(prefix="memorybench-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _write(path: Path, histories: Iterable[History], where: str) -> None:
    index = []
    ticker = Ticker()
    try:
        with (
            replacing(path) as scratch,
            zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            for position, history in enumerate(histories):
                item = outline(history, where)
                index.append([item.id, item.size, item.digest, [[entry.id, entry.category] for entry in item.entries]])
                archive.writestr(f"{position}.json", _encode(history))
                ticker.tick(f"Indexing {where}: {position + 1:,} histories so far")
            archive.writestr("index.json", json.dumps({"format": FORMAT, "histories": index}))
    except OSError as error:
        raise UsageError(
            f"Could not index {where} into {path.parent}: {error}. MEMORYBENCH_CACHE names another folder."
        ) from None


def _encode(history: History) -> str:
    sessions = [[s.id, s.time, [[t.id, t.speaker, t.role, t.text] for t in s.turns]] for s in history.sessions]
    questions = [dataclasses.asdict(question) for question in history.questions]
    return json.dumps([history.id, sessions, questions], default=datetime.isoformat)


def _decode(data: list[Any]) -> History:
    name, sessions, questions = data
    return History(
        name,
        tuple(Session(key, _time(time), tuple(Turn(*turn) for turn in turns)) for key, time, turns in sessions),
        tuple(map(_question, questions)),
    )


def _question(stored: dict[str, Any]) -> Question:
    values: dict[str, Any] = {key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()}
    values["time"] = _time(stored["time"])
    return Question(**values)


def _time(text: str | None) -> datetime | None:
    return None if text is None else datetime.fromisoformat(text)
