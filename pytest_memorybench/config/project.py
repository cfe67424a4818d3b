"""Finding a project's folder, and reading its configuration files."""

import configparser
import shlex
import sys
from pathlib import Path
from typing import Any

from pytest_memorybench.support.errors import UsageError

_PYTEST_FILES = ("pytest.toml", "pytest.ini", ".pytest.ini", "tox.ini", "setup.cfg", "setup.py")


def project_root(start: Path, otherwise: Path | None = None) -> Path:
    """The nearest folder with a pyproject.toml, else the nearest with one of pytest's files, else `otherwise`."""
    for names in (("pyproject.toml",), _PYTEST_FILES):
        for folder in (start, *start.parents):
            if any((folder / name).is_file() for name in names):
                return folder
    return otherwise or start


def read_table(root: Path) -> dict[str, Any]:
    """`[tool.memorybench]` of the project in `root`."""
    tools = as_table(_read_toml(root / "pyproject.toml").get("tool", {}), "[tool]")
    return as_table(tools.get("memorybench", {}), "[tool.memorybench]")


def as_table(value: object, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise UsageError(f"{what} in pyproject.toml must be a table.")
    return value


def follow_pythonpath(root: Path) -> None:
    """Put the folders of pytest's `pythonpath` on the import path, so that every entrance finds the same provider."""
    in_pyproject = _read_toml(root / "pyproject.toml").get("tool", {}).get("pytest", {})
    ini = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        ini.read([root / name for name in _PYTEST_FILES[-2:0:-1]], encoding="utf-8-sig")
    except (configparser.Error, UnicodeError) as error:
        raise UsageError(f"Cannot read pytest's settings in {root}: {error}") from None
    sections = [
        _read_toml(root / "pytest.toml").get("pytest", {}),
        in_pyproject.get("ini_options", in_pyproject),
        *(ini[name] for name in ("pytest", "tool:pytest") if name in ini),
    ]
    folders: str | list[str] = next((section["pythonpath"] for section in sections if "pythonpath" in section), [])
    paths = [str(root / folder) for folder in (shlex.split(folders) if isinstance(folders, str) else folders)]
    sys.path[:0] = [path for path in paths if path not in sys.path]


def parse_toml(text: str) -> dict[str, Any]:
    """Raises `ValueError` or `RecursionError`."""
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    return dict(tomllib.loads(text.removeprefix("\ufeff")))


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return parse_toml(path.read_text(encoding="utf-8")) if path.is_file() else {}
    except (ValueError, OSError) as error:
        raise UsageError(f"Cannot read {path}: {error}") from error
