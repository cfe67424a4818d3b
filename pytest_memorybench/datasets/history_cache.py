"""Large datasets, read once into the cache: a small index for collection, and each history on its own.

Each is kept as a zip file, so that one history loads without the others, whatever its source was.
"""

import atexit
import contextlib
import shutil
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from pytest_memorybench.core.question import History
from pytest_memorybench.datasets.assemble import IndexedHistories
from pytest_memorybench.datasets.outline import Outline, digest_of, outline
from pytest_memorybench.datasets.progress import Ticker
from pytest_memorybench.support.encoding import encode
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.files import file_lock, replacing, sha256_of
from pytest_memorybench.support.paths import cache_dir
from pytest_memorybench.support.version import VERSION

# Part of each file's name, so a cache in another format is never opened.
FORMAT = 4

# Sources up to this many bytes are also hashed, because a coarse file clock can hide an edit.
_HASHED = 8_000_000
_UNREADABLE = (OSError, EOFError, ValueError, KeyError, RuntimeError, zipfile.BadZipFile, zlib.error)


def stamp(path: Path) -> list[Any]:
    """A file's place, size and times: they change whenever it does, and cost no reading."""
    status = path.stat()
    return [str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def cached_histories(
    sources: Sequence[Path], encoding: str | None, key: Any, read: Callable[[], Iterable[History]], where: str
) -> IndexedHistories:
    """The histories that `read` makes of these files. `key` is whatever else decides them, ready for JSON."""
    stamps = [stamp(source) for source in sources]
    contents = [sha256_of(s) for s in sources if s.is_file()] if sum(s[1] for s in stamps) <= _HASHED else None
    family = digest_of([key, [s[0] for s in stamps]])[:16]
    name = f"{family}-{digest_of([FORMAT, VERSION, stamps, contents, encoding])[:16]}.zip"
    path = cache_dir() / "datasets" / name
    with contextlib.suppress(*_UNREADABLE):
        return _open(path)
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(file_lock(path.with_name(family)))
            tempfile.TemporaryFile(dir=path.parent).close()
        except OSError:
            path = _scratch_folder() / name
        with contextlib.suppress(*_UNREADABLE):
            return _open(path)
        # Copies of earlier versions of the files, and what a killed process left.
        for old in path.parent.glob(f"*{family}-*"):
            with contextlib.suppress(OSError):
                old.unlink()
        _write(path, read(), where)
        return _open(path)


def _open(path: Path) -> IndexedHistories:
    # Held open, so that a run keeps its histories while another run replaces the file.
    archive = zipfile.ZipFile(path)
    outlines, tagged = msgspec.json.decode(archive.read("index.json"), type=tuple[list[Outline], dict[str, int]])
    members = {item.id: f"{position}.json" for position, item in enumerate(outlines)}

    def load(history: str) -> History:
        member = members[history]
        try:
            return msgspec.json.decode(archive.read(member), type=History)
        except _UNREADABLE as error:
            raise UsageError(f"The cached copy {path} is damaged ({error}). Delete it and run again.") from None

    return IndexedHistories(outlines, load, tagged)


def _scratch_folder() -> Path:
    """A temporary folder, for when the cache folder cannot be written to."""
    folder = tempfile.mkdtemp(prefix="memorybench-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _write(path: Path, histories: Iterable[History], where: str) -> None:
    index, tagged = [], Counter[str]()
    ticker = Ticker()
    try:
        with (
            replacing(path) as scratch,
            zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            for position, history in enumerate(histories):
                index.append(outline(history, where))
                tagged.update(tag for question in history.questions for tag in question.tags)
                archive.writestr(f"{position}.json", encode(history))
                ticker.tick(f"Indexing {where}: {position + 1:,} histories so far")
            archive.writestr("index.json", encode([index, tagged]))
    except OSError as error:
        raise UsageError(
            f"Could not index {where} into {path.parent}: {error}. MEMORYBENCH_CACHE names another folder."
        ) from None
