"""Where datasets, caches and the files that ship with the package are."""

import os
import sys
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent


def data_dir() -> Path:
    return _from_environment("MEMORYBENCH_DATA") or _user_cache() / "data"


def cache_dir() -> Path:
    return _from_environment("MEMORYBENCH_CACHE") or _user_cache() / "cache"


def bundled(name: str) -> Path:
    """`suites`, `fixtures` or `action.yml`: inside the package in a wheel, beside it in a checkout."""
    inside = _PACKAGE / "_bundled" / name
    return inside if inside.exists() else _PACKAGE.parent / name


def _from_environment(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value).expanduser().absolute() if value else None


def _user_cache() -> Path:
    from platformdirs import user_cache_path

    # On macOS, newer versions of platformdirs would move existing caches to XDG_CACHE_HOME.
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Caches" / "memorybench"
    return user_cache_path("memorybench", appauthor=False, opinion=False)
