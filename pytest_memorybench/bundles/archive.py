"""A bundle's file: a zip of four members, which is read in memory and never extracted."""

import contextlib
import hashlib
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, TypeVar

import msgspec

from pytest_memorybench.bundles.records import BUNDLE_FORMAT, Claims, PackedRow
from pytest_memorybench.storage.folder import MANIFEST, MAX_RECORD_BYTES, QUESTIONS, SUMMARY
from pytest_memorybench.storage.manifest import Manifest
from pytest_memorybench.support.encoding import encode
from pytest_memorybench.support.errors import MemorybenchError, UsageError
from pytest_memorybench.support.files import check_format, sha256_of_stream

INDEX = "bundle.json"
_JSON_BYTES = 64 << 20
# The most that each member may unpack to. The largest stays below the size that needs Zip64.
LIMITS = {MANIFEST: _JSON_BYTES, QUESTIONS: 2000 << 20, SUMMARY: _JSON_BYTES, INDEX: 1 << 20}
MAX_ROWS = 1_000_000
_LISTING_BYTES = 4096
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError, struct.error)
_T = TypeVar("_T")


class DamagedBundle(MemorybenchError):
    """The bundle was changed or cut short. The message completes the sentence "The bundle is damaged: ..."."""


class _Checksums(msgspec.Struct):
    format: int
    sha256: dict[str, str]


def write_bundle(file: IO[bytes], manifest: Manifest, rows: Iterable[PackedRow], claims: Claims) -> None:
    """Write the zip with no timestamp or trait of this machine, so that equal runs give equal bytes."""
    with zipfile.ZipFile(file, "w") as archive:
        sums = {
            MANIFEST: _add(archive, MANIFEST, [_readable(manifest)]),
            QUESTIONS: _add(archive, QUESTIONS, (encode(row) + b"\n" for row in rows)),
            SUMMARY: _add(archive, SUMMARY, [_readable(claims)]),
        }
        _add(archive, INDEX, [_readable(_Checksums(BUNDLE_FORMAT, sums))])


def _readable(record: object) -> bytes:
    return msgspec.json.format(encode(record)) + b"\n"


def _add(archive: zipfile.ZipFile, name: str, chunks: Iterable[bytes]) -> str:
    info = zipfile.ZipInfo(name)
    info.compress_type, info.create_system, info.external_attr = zipfile.ZIP_DEFLATED, 3, 0o100644 << 16
    digest, size = hashlib.sha256(), 0
    with archive.open(info, "w") as member:
        for chunk in chunks:
            size += len(chunk)
            if size > LIMITS[name]:
                raise UsageError(
                    f"The bundle's {name} would be over {LIMITS[name] >> 20:,} MiB. Publish it with --no-text, "
                    "or run fewer providers at a time."
                )
            digest.update(chunk)
            member.write(chunk)
    return digest.hexdigest()


class Bundle:
    """An open bundle whose checksums hold."""

    def __init__(self, archive: zipfile.ZipFile, path: Path) -> None:
        self._archive, self._path = archive, path
        if INDEX not in archive.namelist():
            raise UsageError(f"{path} has no {INDEX}, so it is no bundle. Make one with `memorybench publish RUN`.")
        _check_member(archive.getinfo(INDEX))
        # First, since a later format may have other members.
        self.checksums = self._json(INDEX, _Checksums).sha256
        if sorted(archive.namelist()) != sorted(LIMITS):
            raise DamagedBundle(f"it must hold {', '.join(LIMITS)}, each once, and nothing else")
        for info in archive.infolist():
            _check_member(info)
        for name in (MANIFEST, QUESTIONS, SUMMARY):
            with self._member(name) as file:
                checksum = sha256_of_stream(file)
            if checksum != self.checksums.get(name):
                raise DamagedBundle(f"{name} does not match its checksum")
        self.manifest = self._json(MANIFEST, Manifest)
        self.claims = self._json(SUMMARY, Claims)

    def rows(self) -> Iterator[PackedRow]:
        decoder = msgspec.json.Decoder(PackedRow)
        with self._member(QUESTIONS) as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_RECORD_BYTES), b""), 1):
                if number > MAX_ROWS or len(line) == MAX_RECORD_BYTES:
                    raise DamagedBundle(f"it has over {MAX_ROWS:,} lines, or one of over {MAX_RECORD_BYTES >> 20} MiB")
                try:
                    row = decoder.decode(line)
                except msgspec.DecodeError as error:
                    raise DamagedBundle(f"line {number} of {QUESTIONS} cannot be read ({error})") from None
                yield row

    def _json(self, name: str, kind: type[_T]) -> _T:
        with self._member(name) as file:
            data = msgspec.json.decode(file.read(LIMITS[name]))
            return msgspec.convert(check_format(data, BUNDLE_FORMAT, f"{name} in {self._path}"), kind)

    @contextlib.contextmanager
    def _member(self, name: str) -> Iterator[IO[bytes]]:
        try:
            with self._archive.open(name) as file:
                yield file
        except (*_UNREADABLE, msgspec.DecodeError, OSError) as error:
            raise DamagedBundle(f"{name} cannot be read ({error})") from None


@contextlib.contextmanager
def open_bundle(path: Path) -> Iterator[Bundle]:
    """Raises `UsageError` for a file that is no bundle, and `DamagedBundle` for one that was changed."""
    if not path.is_file():
        raise UsageError(f"{path} is not a file. Name a bundle, which `memorybench publish RUN` makes.")
    with path.open("rb") as file:
        if file.read(4) != b"PK\x03\x04":
            raise UsageError(f"{path} is no bundle. Make one with `memorybench publish RUN`.")
        _check_listing(file)
        try:
            archive = zipfile.ZipFile(file)
        except _UNREADABLE as error:
            raise DamagedBundle(f"it cannot be read ({error})") from None
        with archive:
            yield Bundle(archive, path)


def _check_listing(file: IO[bytes]) -> None:
    """Refuse an oversized list of members, which `ZipFile` would load whole."""
    file.seek(max(file.seek(0, 2) - 42, 0))
    locator, end = file.read(20), file.read(22)
    if len(end) < 22 or not end.startswith(b"PK\x05\x06"):
        raise DamagedBundle("it is cut short, or has bytes after its end")
    if locator.startswith(b"PK\x06\x07") or int.from_bytes(end[12:16], "little") > _LISTING_BYTES:
        raise DamagedBundle(f"it has more than {len(LIMITS)} members, or larger ones than a bundle may have")


def _check_member(info: zipfile.ZipInfo) -> None:
    # With these two methods, `zipfile` never unpacks more than the size that is stated.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise DamagedBundle(f"{info.filename} is not compressed with deflate")
    if info.file_size > LIMITS[info.filename]:
        raise DamagedBundle(f"{info.filename} unpacks to over {LIMITS[info.filename] >> 20:,} MiB")
