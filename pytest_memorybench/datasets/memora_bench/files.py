"""Finding Memora's files in archives and folders. An archive is read as it is, and never unpacked to disk."""

import json
import re
import tarfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pytest_memorybench.datasets.fields import Field
from pytest_memorybench.datasets.reading import most_unpacked, open_bytes, unpacks_too_far
from pytest_memorybench.support.decoding import decode
from pytest_memorybench.support.errors import UsageError

PERIODS = ("weekly", "monthly", "quarterly")
MAX_FILE_BYTES = 16_000_000
_NAME = re.compile(
    rf"(?:^|/)({'|'.join(PERIODS)})/([^/]+)/(conversations/session_\d+|evaluation_questions_[^/]+)\.json\Z"
)


class File(NamedTuple):
    period: str
    persona: str
    # Below the persona's folder, without its extension.
    name: str
    content: bytes
    place: str

    def parsed(self, encoding: str | None) -> Field:
        try:
            return Field(json.loads(decode(self.content, self.place, encoding)), self.place)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{self.place} is not JSON ({error}). Copy or fetch it again.") from None


def sources_in(data: Path) -> list[Path]:
    """The file itself, or a folder's unpacked files, or else its archives."""
    if not data.is_dir():
        return [data]
    unpacked = [path for path in data.rglob("*.json") if _NAME.search(path.resolve().as_posix())]
    return sorted(unpacked or (path for path in data.iterdir() if path.name.endswith((".tar", ".tar.gz", ".tgz"))))


def read_files(sources: Sequence[Path], period: str | None) -> Iterator[File]:
    for source in sources:
        if found := _NAME.search(source.resolve().as_posix()):
            if period in (None, found[1]):
                _check_size(str(source), source.stat().st_size)
                yield File(found[1], found[2], found[3], source.read_bytes(), str(source))
        else:
            yield from _in_archive(source, period)


def _in_archive(path: Path, period: str | None) -> Iterator[File]:
    limit = most_unpacked(path)
    try:
        with open_bytes(path) as file, tarfile.open(fileobj=file, mode="r|") as archive:
            for member in archive:
                if member.offset_data + member.size > limit:
                    raise unpacks_too_far(path)
                found, place = _NAME.search(member.name), f"{path}: {member.name}"
                if found and period in (None, found[1]) and member.isfile():
                    _check_size(place, member.size)
                    content = archive.extractfile(member)
                    yield File(found[1], found[2], found[3], content.read() if content else b"", place)
    except tarfile.TarError as error:
        raise UsageError(f"{path} is not a whole tar archive ({error}). Name Memora's archive or folder.") from None


def _check_size(place: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UsageError(f"{place} has more than {MAX_FILE_BYTES:,} bytes, the limit. Check that it is Memora's.")
