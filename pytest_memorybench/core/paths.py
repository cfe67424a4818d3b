"""Where datasets, caches and the files that ship with the package are."""

import os
import sys
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent


def data_dir() -> Path:
    return _from_environment("MEMORYBENCH_DATA") or _user_cache() / "data"


def cache_dir() -> Path:
    return _from_environment("MEMORYBENCH_CACHE") or _user_cache() / "cache"


def bundled(folder: str) -> Path:
    """`suites` or `fixtures`: inside the package in a wheel, beside it in a checkout."""
    inside = _PACKAGE / "_bundled" / folder
    return inside if inside.is_dir() else _PACKAGE.parent / folder


def _from_environment(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value).expanduser().absolute() if value else None


def _user_cache() -> Path:
    if sys.platform == "win32":
        root = _from_environment("LOCALAPPDATA") or Path.home() / "AppData" / "Local"
    elif sys.platform == "darwin":
        root = Path.home() / "Library" / "Caches"
    else:
        root = _from_environment("XDG_CACHE_HOME") or Path.home() / ".cache"
    return root / "memorybench"
