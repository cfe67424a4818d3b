"""Small facts kept in the cache folder. Any of them can be lost, and is then worked out again."""

import contextlib
import json
from pathlib import Path
from typing import Any

from pytest_memorybench.core.files import write_json
from pytest_memorybench.core.paths import cache_dir
from pytest_memorybench.datasets.outline import digest_of

FORMAT = 1


def stamp(path: Path) -> list[Any]:
    """Changes whenever the file does, and costs no reading."""
    status = path.stat()
    return [str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def recall(key: Any) -> Any:
    try:
        stored = json.loads(_file(key).read_text(encoding="utf-8"))
        return stored["value"] if stored["format"] == FORMAT else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def remember(key: Any, value: Any) -> None:
    with contextlib.suppress(OSError):
        write_json(_file(key), {"format": FORMAT, "value": value})


def _file(key: Any) -> Path:
    return cache_dir() / "datasets" / "facts" / f"{digest_of(key)[:32]}.json"
