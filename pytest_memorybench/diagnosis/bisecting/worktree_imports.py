"""Makes a Python process import a worktree's code, wherever the project is installed from, and checks that it did.

This file is copied to a folder on PYTHONPATH as `sitecustomize.py`, beside its settings. So it also works in any
interpreter that the provider starts, and may use only the standard library.
"""

from __future__ import annotations

import functools
import importlib.util
import json
import os
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

SETTINGS = "worktree.json"
# A line for each file of the user's checkout that was run after all.
REPORT = "from-checkout.txt"
_real_path: Callable[[str], str] = functools.lru_cache(maxsize=256)(os.path.realpath)


class WorktreeFinder:
    def __init__(self, folder: Path) -> None:
        settings = json.loads((folder / SETTINGS).read_bytes())
        self._report = folder / REPORT
        self._checkout, self._worktree = settings["checkout"], settings["worktree"]
        # It holds the worktree, and whatever --setup installed from it.
        self._scratch = settings["scratch"]
        self._committed = set(settings["committed"])
        # The project's own packages, each with its folder in the worktree. None where this commit lacks it.
        self._packages: dict[str, str | None] = settings["packages"]
        apart = map(os.path.realpath, [sys.prefix, sys.base_prefix, *settings["apart"]])
        self._apart = [each for each in apart if _below(each, self._checkout) not in (None, "")]

    def install(self) -> None:
        sys.path[:] = [self._in_worktree(entry) or entry for entry in sys.path]
        sys.meta_path.insert(0, self)
        # What a .pth file imported has run already.
        for module in sys.modules.copy().values():
            self._note(getattr(module, "__file__", None))
        sys.addaudithook(self._audit)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        found = (finder.find_spec(name, path, target) for finder in later if hasattr(finder, "find_spec"))
        spec = next(filter(None, found), None)
        origin = spec.origin if spec and spec.has_location else None
        if origin and _below(origin, self._scratch) is not None:
            return spec
        twin = origin and self._in_worktree(origin)
        if twin and Path(twin).is_file():
            return importlib.util.spec_from_file_location(name, twin)
        if folder := self._packages.get(name):
            return PathFinder.find_spec(name, [folder])
        if (origin and self._in_checkout(origin) in self._committed) or (origin and name in self._packages):
            raise ModuleNotFoundError(f"No module named {name!r} in this commit", name=name)
        spec = spec or self._never_committed(name, path)
        self._note(spec and spec.origin)
        return spec

    def _never_committed(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        """A module that only the checkout has, such as a generated `_version.py`."""
        inside = (_below(entry, self._worktree) for entry in path or sys.path if isinstance(entry, str))
        spec = PathFinder.find_spec(name, [str(Path(self._checkout, each)) for each in inside if each is not None])
        return spec if spec and spec.origin and self._in_checkout(spec.origin) not in self._committed else None

    def _in_checkout(self, path: str) -> str | None:
        """The path within the user's checkout, unless it is in an environment that is kept there."""
        inside = _below(path, self._checkout)
        if inside is None or "site-packages" in inside.split("/"):
            return None
        return None if any(_below(path, each) is not None for each in self._apart) else inside

    def _in_worktree(self, path: str) -> str | None:
        inside = self._in_checkout(path)
        return None if inside is None else str(Path(self._worktree, inside))

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        # Code that is loaded by its path passes no finder.
        if event == "exec":
            self._note(getattr(arguments[0], "co_filename", None))

    def _note(self, file: object) -> None:
        if isinstance(file, str) and Path(file).is_absolute() and (inside := self._in_checkout(file)):
            with self._report.open("ab") as report:
                report.write(os.fsencode(inside) + b"\n")


def _below(path: str, folder: str) -> str | None:
    real = _real_path(os.path.abspath(path))  # noqa: PTH100 (this runs several times for each import)
    return real[len(folder) + 1 :].replace(os.sep, "/") if (real + os.sep).startswith(folder + os.sep) else None


def _start() -> None:
    here = Path(__file__).parent
    WorktreeFinder(here).install()
    hidden = PathFinder.find_spec(__name__, [entry for entry in sys.path if Path(entry) != here])
    if hidden and hidden.loader:
        hidden.loader.exec_module(importlib.util.module_from_spec(hidden))


if __name__ == "sitecustomize":
    _start()
