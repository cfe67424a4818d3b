"""Replies on disk, one small file each, so that damage or a killed writer costs one reply at most."""

import contextlib
import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path

from pytest_memorybench.support.files import replacing
from pytest_memorybench.support.paths import cache_dir

FORMAT = 1
_LARGEST_ENTRY = 32 << 20


@dataclass(frozen=True)
class CachedReply:
    text: str
    seconds: float
    adapted: tuple[str, ...]
    # False for an entry of the first release, which missed some cut prompts and some kinds of thinking.
    checked: bool = True


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode("ascii")).hexdigest()


def read(key: str) -> CachedReply | None:
    """None for an entry that is missing, damaged or of another format."""
    try:
        with _path(key).open("rb") as file:
            data = json.loads(file.read(_LARGEST_ENTRY))
        fields = data["text"], data["seconds"], tuple(data["adapted"])
        intact = data["format"] == FORMAT and data["check"] == digest(key, *fields)
        return CachedReply(*fields, data.get("checked") is True) if intact else None
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return None


def write(key: str, entry: CachedReply, *, replace: bool) -> None:
    """Unless `replace`, the first writer wins. A disk that is full or read-only keeps nothing."""
    fields = {"text": entry.text, "seconds": entry.seconds, "adapted": entry.adapted}
    content = json.dumps({"format": FORMAT, **fields, "checked": entry.checked, "check": digest(key, *fields.values())})
    path = _path(key)
    with contextlib.suppress(OSError), replacing(path) as scratch:
        scratch.write_bytes(content.encode("ascii"))
        if not replace:
            _claim(scratch, path)


def _claim(scratch: Path, path: Path) -> None:
    """Raise `FileExistsError` if another writer came first. Without hard links, the last writer wins."""
    try:
        os.link(scratch, path)
    except FileExistsError:
        raise
    except OSError:
        pass


def _path(key: str) -> Path:
    return cache_dir() / f"replies-{FORMAT}" / key[:2] / f"{key[2:]}.json"
