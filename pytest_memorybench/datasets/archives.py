"""A dataset's JSON files, read from its repository's tar archive or from an unpacked copy."""

import hashlib
import json
import re
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pytest_memorybench.datasets.fields import Field
from pytest_memorybench.datasets.outline import digest_of
from pytest_memorybench.datasets.reading import most_unpacked, open_bytes, unpacks_too_far
from pytest_memorybench.support.decoding import decode
from pytest_memorybench.support.errors import UsageError

MAX_FILE_BYTES = 16_000_000
ARCHIVE_ENDINGS = (".tar", ".tar.gz", ".tgz")


class RepositoryFile(NamedTuple):
    # The groups of the pattern that its path matched.
    parts: tuple[str, ...]
    content: bytes
    # Names it in errors.
    place: str

    def parsed(self, encoding: str | None) -> Field:
        try:
            return Field(json.loads(decode(self.content, self.place, encoding)), self.place)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{self.place} is not JSON ({error}). Copy or fetch it again.") from None


def sources_in(data: Path, wanted: re.Pattern[str]) -> list[Path]:
    """The file itself, or a folder's unpacked files whose paths match, or else its archives."""
    if not data.is_dir():
        return [data]
    unpacked = [path for path in data.rglob("*.json") if wanted.search(path.resolve().as_posix())]
    return sorted(unpacked or (path for path in data.iterdir() if path.name.endswith(ARCHIVE_ENDINGS)))


def read_files(sources: Sequence[Path], wanted: re.Pattern[str], dataset: str) -> Iterator[RepositoryFile]:
    """The files whose paths match. Any other source is read as an archive, which is never unpacked to disk."""
    for source in sources:
        if found := wanted.search(source.resolve().as_posix()):
            _check_size(str(source), source.stat().st_size, dataset)
            yield RepositoryFile(found.groups(), source.read_bytes(), str(source))
        else:
            yield from _in_archive(source, wanted, dataset)


def files_by_name(sources: Sequence[Path], wanted: re.Pattern[str], dataset: str) -> dict[str, RepositoryFile]:
    """By the pattern's first group, which two files may share only if they are equal."""
    files: dict[str, RepositoryFile] = {}
    for file in read_files(sources, wanted, dataset):
        if (first := files.setdefault(file.parts[0], file)).content != file.content:
            raise UsageError(f"{first.place} and {file.place} are two versions of one file. Name only one copy.")
    return files


def check_pinned(files: Mapping[str, RepositoryFile], sha256: str, where: str) -> None:
    """GitHub does not promise that an archive's bytes stay the same, so the files in it are hashed instead."""
    hashes = sorted((name, hashlib.sha256(file.content).hexdigest()) for name, file in files.items())
    check_digest(digest_of(hashes), sha256, where)


def check_digest(found: str, pinned: str | None, where: str) -> None:
    if pinned not in (None, found):
        raise UsageError(
            f"{where} does not hold the pinned files: their SHA-256 is {found}, not {pinned}. "
            "Delete it to download it again, or name it with --mb-data to use it as it is."
        )


def _in_archive(path: Path, wanted: re.Pattern[str], dataset: str) -> Iterator[RepositoryFile]:
    limit = most_unpacked(path)
    try:
        with open_bytes(path) as file, tarfile.open(fileobj=file, mode="r|") as archive:
            for member in archive:
                if member.offset_data + member.size > limit:
                    raise unpacks_too_far(path)
                found, place = wanted.search(member.name), f"{path}: {member.name}"
                if found and member.isfile():
                    _check_size(place, member.size, dataset)
                    content = archive.extractfile(member)
                    yield RepositoryFile(found.groups(), content.read() if content else b"", place)
    except tarfile.TarError as error:
        raise UsageError(f"{path} is not a whole tar archive ({error}). Name {dataset}'s archive or folder.") from None


def _check_size(place: str, size: int, dataset: str) -> None:
    if size > MAX_FILE_BYTES:
        raise UsageError(f"{place} has more than {MAX_FILE_BYTES:,} bytes, the limit. Check that it is {dataset}'s.")
