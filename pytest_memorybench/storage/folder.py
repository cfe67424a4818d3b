"""Reading and writing a run's folder."""

import contextlib
import gzip
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

import msgspec

from pytest_memorybench.storage.manifest import Manifest
from pytest_memorybench.storage.rows import RUN_FORMAT, FullRow, Row, RowKey
from pytest_memorybench.support.encoding import encode
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.files import atomic_open, check_format

MANIFEST = "manifest.json"
QUESTIONS = "questions.jsonl"
# Searches that wait for their answers. It exists only while a run goes on, or after one was killed.
PENDING = "pending.jsonl"
DISAGREEMENTS = "disagreements.jsonl"
SUMMARY = "summary.json"
SUMMARY_PAGE = "summary.md"
DIAGNOSIS = "diagnosis.json"

# Above a whole LongMemEval-M history in one row, and a bound on what a small gzip file may unpack to at once.
MAX_RECORD_BYTES = 256 << 20
_DAMAGE = (msgspec.DecodeError, RecursionError, UnicodeError)
_FORMAT_FIRST = re.compile(rb'{"format": ?([0-9]{1,9}),')
_T = TypeVar("_T")
_R = TypeVar("_R", bound=Row)


class RunFolder:
    """A run's folder on disk. Any of its files may have been gzipped since the run."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def holds_run(self) -> bool:
        return self.holds(MANIFEST)

    def holds(self, name: str) -> bool:
        return self._find(name).exists()

    def read_manifest(self) -> Manifest:
        return self.read_record(MANIFEST, Manifest)

    def read_record(self, name: str, kind: type[_T]) -> _T:
        try:
            return msgspec.convert(self.read_json(name), kind)
        except _DAMAGE as error:
            raise _damaged(self.path / name, error) from None

    def read_json(self, name: str, newest: int = RUN_FORMAT) -> dict[str, Any]:
        path = self._find(name)
        if not path.is_file():
            raise UsageError(f"{self.path} has no {name}. Name a run's folder, such as one under .memorybench/runs.")
        try:
            with _reading(path) as file:
                data = msgspec.json.decode(file.read(MAX_RECORD_BYTES).removeprefix(b"\xef\xbb\xbf"))
        except _DAMAGE as error:
            raise _damaged(path, error) from None
        return check_format(data, newest, str(path))

    def write_manifest(self, manifest: Manifest) -> None:
        with atomic_open(self.path / MANIFEST) as file:
            file.write(msgspec.json.format(encode(manifest)) + b"\n")

    def read_rows(self, kind: type[_R], name: str = QUESTIONS, torn_end: bool = False) -> Iterator[_R]:
        """Decode every line. With `torn_end`, skip a last line that a killed run left half written."""
        path = self._find(name)
        if not path.is_file():
            return
        decoder = msgspec.json.Decoder(kind)
        with _reading(path) as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_RECORD_BYTES), b""), 1):
                if len(line) == MAX_RECORD_BYTES:
                    raise _damaged(path, f"line {number} is over {MAX_RECORD_BYTES >> 20} MiB")
                if not line.strip() or (torn_end and not line.endswith(b"\n")):
                    continue
                try:
                    row = decoder.decode(line.removeprefix(b"\xef\xbb\xbf"))
                except _DAMAGE as error:
                    if newer := _FORMAT_FIRST.match(line):
                        check_format({"format": int(newer[1])}, RUN_FORMAT, f"{path}, line {number},")
                    raise _damaged(path, f"line {number}: {error}") from None
                check_format({"format": row.format}, RUN_FORMAT, f"{path}, line {number},")
                yield row

    def write_rows(self, rows: Iterable[FullRow], name: str = QUESTIONS) -> None:
        with atomic_open(self.path / name) as file:
            for row in rows:
                file.write(encode(row) + b"\n")

    def claim(self, manifest: Manifest) -> Manifest:
        """Start a new run here. An earlier one is moved to a folder below, so that nothing is lost."""
        with self.writable():
            if self.holds_run():
                manifest.set_aside = f"earlier/{self._set_aside().name}"
            elif taken := [name for name in (QUESTIONS, SUMMARY, SUMMARY_PAGE) if (self.path / name).exists()]:
                raise UsageError(f"{self.path} holds a {taken[0]} that belongs to no run. Name another folder.")
            self.write_manifest(manifest)
        return manifest

    @contextlib.contextmanager
    def writable(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UsageError(f"Cannot write the run's folder {self.path} ({error.strerror}). Name another.") from None

    def _set_aside(self) -> Path:
        earlier = self.path / "earlier"
        target = next(earlier / str(n) for n in range(1, 10**9) if not (earlier / str(n)).exists())
        self.read_json(MANIFEST)  # refuses a manifest.json that is not ours
        target.mkdir(parents=True)
        for name in (QUESTIONS, PENDING, SUMMARY, SUMMARY_PAGE, DIAGNOSIS, DISAGREEMENTS, MANIFEST):
            if (path := self._find(name)).exists():
                path.rename(target / path.name)
        return target

    def _find(self, name: str) -> Path:
        plain, packed = self.path / name, self.path / f"{name}.gz"
        return packed if packed.exists() and not plain.exists() else plain


def run_folder_at(path: Path) -> Path | None:
    """The folder that a user means by a folder, or by one of a run's own files. None for any other file."""
    of_a_run = path.name.removesuffix(".gz") in (MANIFEST, QUESTIONS, SUMMARY, SUMMARY_PAGE)
    return path if path.is_dir() else path.parent if of_a_run and RunFolder(path.parent).holds_run() else None


class _Place(NamedTuple):
    file: str
    offset: int
    size: int


class RowLog:
    """The rows of a run that is going on. Texts stay on disk, and a question's newest line counts."""

    def __init__(self, folder: RunFolder) -> None:
        self.rows: dict[RowKey, Row] = {}
        self._folder = folder
        self._places: dict[RowKey, _Place] = {}
        self._files: dict[str, IO[bytes]] = {}
        self._light = msgspec.json.Decoder(Row)
        self._full = msgspec.json.Decoder(FullRow)

    def recover(self) -> None:
        """Take over the rows of an earlier attempt."""
        for name in (PENDING, QUESTIONS):
            # Written anew, which unpacks the file and drops a torn last line.
            self._folder.write_rows(self._folder.read_rows(FullRow, name, torn_end=True), name)
            offset = 0
            with (self._folder.path / name).open("rb") as file:
                for line in file:
                    self._note(self._light.decode(line), _Place(name, offset, len(line)))
                    offset += len(line)

    def append(self, line: bytes, pending: bool = False) -> None:
        name = PENDING if pending else QUESTIONS
        file = self._file(name)
        offset = file.seek(0, 2)
        try:
            rest = memoryview(line + b"\n")
            while rest:
                rest = rest[file.write(rest) :]
        except OSError:
            file.truncate(offset)
            raise
        self._note(self._light.decode(line), _Place(name, offset, len(line)))

    def line(self, key: RowKey) -> bytes:
        place = self._places[key]
        file = self._file(place.file)
        file.seek(place.offset)
        return file.read(place.size)

    def full(self, keys: Iterable[RowKey]) -> Iterator[FullRow]:
        """The rows with their texts. It closes the log at the end, since Windows cannot replace an open file."""
        try:
            for key in keys:
                yield self._full.decode(self.line(key))
        finally:
            self.close()

    def close(self) -> None:
        while self._files:
            self._files.popitem()[1].close()

    def _note(self, row: Row, place: _Place) -> None:
        earlier = self.rows.get(row.key)
        # A failure to start again must not replace a search that was already made.
        if earlier is None or row.state != "open" or earlier.state != "searched":
            self.rows[row.key] = row
            self._places[row.key] = place

    def _file(self, name: str) -> IO[bytes]:
        if name not in self._files:
            self._files[name] = (self._folder.path / name).open("a+b", buffering=0)
        return self._files[name]


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error, PermissionError) as error:
        raise _damaged(path, error) from None


def _damaged(path: Path, cause: object) -> UsageError:
    return UsageError(f"{path} cannot be read ({cause}). Restore it from a copy, or run the benchmark again.")
