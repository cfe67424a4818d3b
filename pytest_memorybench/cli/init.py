"""`memorybench init`: write what a project needs to be gated, and overwrite nothing."""

import argparse
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from pytest_memorybench.core.errors import UsageError
from pytest_memorybench.core.files import atomic_open, replacing
from pytest_memorybench.core.paths import bundled

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

TEMPLATES = Path(__file__).with_name("templates")
SUITES = ("smoke", "synthetic", "locomo")
_WORKFLOW = ".github/workflows/memorybench.yml"
_IGNORED = (".memorybench/", ".benchmarks/")
_NEXT = f"""
Next:
  1. pytest suites/smoke suites/synthetic
  2. Fill in memory_provider.py, and set provider = "mine" in pyproject.toml.
  3. pytest suites/smoke suites/synthetic --update-snapshots
  4. Fill in the Install step of {_WORKFLOW}, and commit it all, with snapshots/.
A bare `pytest` also runs suites/locomo, which downloads its data, unless `testpaths` is set."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", type=Path, default=Path(), metavar="DIR", help="the project's folder (this one)"
    )


def run(args: argparse.Namespace) -> int:
    root: Path = args.folder.resolve()
    if not root.is_dir():
        raise UsageError(f"{args.folder} is no folder. Name the project's folder, or make it first.")
    for name, source in _files():
        print(_create(root, name, source))
    print(_add_settings(root))
    print(_NEXT, *_advice(root), sep="\n")
    return 0


def _files() -> Iterator[tuple[str, Path]]:
    for suite in SUITES:
        yield f"suites/{suite}/test_{suite}.py", bundled("suites") / suite / f"test_{suite}.py"
    yield "memory_provider.py", TEMPLATES / "memory_provider.py"
    yield ".github/actions/memorybench/action.yml", TEMPLATES / "action.yml"
    yield _WORKFLOW, TEMPLATES / "workflow.yml"


def _create(root: Path, name: str, source: Path) -> str:
    path = root / name
    if os.path.lexists(path):
        return f"skipped {name}: it exists"
    nearest = next(folder for folder in path.parents if os.path.lexists(folder))
    if not nearest.is_dir() or not nearest.resolve().is_relative_to(root):
        return f"skipped {name}: {nearest.relative_to(root).as_posix()} is not a folder of this project"
    with atomic_open(path) as file:
        file.write(source.read_bytes())
    return f"wrote   {name}"


def _add_settings(root: Path) -> str:
    path, template = root / "pyproject.toml", TEMPLATES / "settings.toml"
    if not os.path.lexists(path):
        return _create(root, path.name, template)
    table = template.read_text(encoding="utf-8")
    try:
        content = _appended(path, table)
    except ValueError as error:
        return f"skipped pyproject.toml: {error}. These are the settings to add:\n\n{table}"
    if content is None:
        return "skipped pyproject.toml: it has [tool.memorybench]"
    with replacing(path) as scratch:
        scratch.write_bytes(content)
        shutil.copymode(path, scratch)
    return "added   [tool.memorybench] to pyproject.toml"


def _appended(path: Path, table: str) -> bytes | None:
    """The file's bytes and then the table. None if it has one, and `ValueError` if it cannot take one."""
    if path.is_symlink() or not path.is_file() or not os.access(path, os.R_OK | os.W_OK):
        raise ValueError("it is not a plain file that may be written")
    old = path.read_bytes()
    try:
        tools = tomllib.loads(old.decode("utf-8-sig")).get("tool")
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not valid TOML ({error})") from None
    if isinstance(tools, dict) and "memorybench" in tools:
        return None
    gap = "" if not old else "\n" if old.endswith(b"\n") else "\n\n"
    new = old + (gap + table).replace("\n", "\r\n" if b"\r\n" in old else "\n").encode("utf-8")
    try:
        if isinstance(tomllib.loads(new.decode("utf-8-sig"))["tool"], dict):
            return new
    except ValueError:
        pass
    raise ValueError("its `tool` key is written in a way that no table can be appended to")


def _advice(root: Path) -> Iterator[str]:
    ignore = root / ".gitignore"
    lines = ignore.read_text(encoding="utf-8-sig", errors="replace").splitlines() if ignore.is_file() else []
    listed = {line.strip().strip("/") for line in lines}
    if missing := [name for name in _IGNORED if name.strip("/") not in listed]:
        yield f"Add to .gitignore, since runs are large and hold dataset text: {' '.join(missing)}"
    if not (root / ".git").exists() and any((folder / ".git").exists() for folder in root.parents):
        yield "GitHub reads .github/ only at the repository's top: move it there, and set `working-directory` in it."
