"""Importing `module:attr` or `file.py:attr`."""

import functools
import hashlib
import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from pytest_memorybench.support.errors import MemorybenchError, UsageError, describe_exception, unknown_name


def load_target(target: str, root: Path) -> Any:
    """The callable that `target` names. Relative files, and modules that are not installed, are sought in `root`."""
    where, _, attribute = target.rpartition(":")
    if not where or not attribute:
        raise UsageError(f"{target!r} must have the form module:attr or file.py:attr.")
    try:
        found: Any = _import_file(root / where) if where.endswith(".py") else _import_module(where, root)
    except MemorybenchError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(f"Cannot import {where!r}: {describe_exception(error)}") from error
    for name in attribute.split("."):
        if not hasattr(found, name):
            known = [key for key, value in vars(found).items() if callable(value) and not key.startswith("_")]
            raise unknown_name(f"name in {where}:", name, known)
        found = getattr(found, name)
    if not callable(found):
        raise UsageError(f"{target!r} is a {type(found).__name__}. Name a class, or a function that takes a namespace.")
    return found


def _import_module(name: str, root: Path) -> ModuleType:
    _search_also(root)
    return importlib.import_module(name)


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise UsageError(f"The provider's file {path} does not exist.")
    return _execute(path.resolve())


@functools.cache
def _execute(path: Path) -> ModuleType:
    # A name of its own, so that a file called mem0.py does not shadow the package that it imports.
    name = f"_memorybench_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise UsageError(f"{path} is not a Python file.")
    _search_also(path.parent)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _search_also(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
