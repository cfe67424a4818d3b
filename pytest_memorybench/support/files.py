"""Writing files so that no reader ever sees half of one, and reading our own back."""

import contextlib
import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from pytest_memorybench.support.errors import UsageError

_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_PLAIN_NAME = re.compile(r"[a-z0-9]([a-z0-9._-]{0,78}[a-z0-9])?")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which takes its place if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        yield scratch
        os.replace(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


@contextlib.contextmanager
def atomic_open(path: Path) -> Iterator[IO[bytes]]:
    with replacing(path) as scratch, scratch.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 atomically, with the same line endings on every system."""
    with atomic_open(path) as file:
        file.write(text.encode("utf-8", "backslashreplace"))


def write_json(path: Path, data: Mapping[str, Any]) -> None:
    write_text(path, json.dumps(data, indent=2, allow_nan=False) + "\n")


def check_format(data: object, newest: int, where: str) -> dict[str, Any]:
    """Return a stored object, once its format number shows that this version can read it."""
    if not isinstance(data, dict) or type(data.get("format")) is not int or data["format"] < 1:
        raise UsageError(f"{where} has no format number, so it is damaged or not a pytest-memorybench file.")
    if data["format"] > newest:
        raise UsageError(
            f"{where} has format {data['format']}, and this version reads up to {newest}. Upgrade pytest-memorybench."
        )
    return data


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return sha256_of_stream(file)


def sha256_of_stream(file: IO[bytes]) -> str:
    digest = hashlib.sha256()
    while block := file.read(1 << 20):
        digest.update(block)
    return digest.hexdigest()


def safe_name(name: str) -> str:
    """A file name that is valid on every system, and differs for different names even where case is ignored."""
    if _PLAIN_NAME.fullmatch(name) and not _WINDOWS_DEVICES.fullmatch(name):
        return name
    readable = re.sub(r"[^a-z0-9_-]+", "-", name.lower()).strip("-")[-60:] or "x"
    return f"{readable}-{hashlib.sha256(name.encode('utf-8', 'backslashreplace')).hexdigest()[:8]}"


@contextlib.contextmanager
def file_lock(path: Path) -> Iterator[None]:
    """Keep other processes from making `path` meanwhile. The lock ends with its process, however that ends."""
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        yield
