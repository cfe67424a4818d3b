"""Importing `module:attr` or `file.py:attr`, and remembering which version of each project file was imported."""

import hashlib
import importlib
import importlib.util
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from pytest_memorybench.core.errors import Unavailable
from pytest_memorybench.providers.signatures import check_members, check_options, is_built_in
from pytest_memorybench.support.errors import MemorybenchError, UsageError, describe_exception, unknown_name
from pytest_memorybench.support.files import sha256_of
from pytest_memorybench.support.variables import outside_pytest

# A provider's file gets a module name of its own, so that mem0.py does not shadow the package that it imports.
FILE_MODULE = "_memorybench_"
_NOT_THE_PROJECT = ("<", *(f"{Path(file).parent}{os.sep}" for file in (os.__file__, Path(__file__).parent)))
# By module: its spec, which a reload replaces, and its file's digest when that spec was first seen.
_imported: dict[str, tuple[object, str]] = {}
# By a provider's file: the digests of the project's modules when it was executed.
_executed_with: dict[Path, dict[str, str]] = {}


class _SkippedFactory:
    """Stands in for a provider whose module skipped itself, as `pytest.importorskip` does."""

    def __init__(self, reason: Unavailable) -> None:
        self._reason = reason

    def __call__(self, namespace: str = "", **options: object) -> None:
        raise self._reason

    preflight = __call__


@outside_pytest()
def load_target(target: str, root: Path) -> Any:
    """The callable that `target` names. Relative files, and modules that are not installed, are sought in `root`."""
    where, _, attribute = target.rpartition(":")
    if not where or not attribute:
        raise UsageError(f"{target!r} must have the form module:attr or file.py:attr.")
    try:
        found: Any = _import_file(root / where) if where.endswith(".py") else _import_module(where, root)
    except Unavailable as reason:
        return _SkippedFactory(reason)
    except (MemorybenchError, KeyboardInterrupt):
        raise
    except BaseException as error:
        # pytest's skip would take all the suite's tests out of the run, and their verdict with them.
        if "pytest" in sys.modules and isinstance(error, sys.modules["pytest"].skip.Exception):
            return _SkippedFactory(Unavailable(str(error)))
        raise UsageError(f"Cannot import {where!r}: {describe_exception(error)}") from error
    for name in attribute.split("."):
        if not hasattr(found, name):
            known = [key for key, value in vars(found).items() if callable(value) and not key.startswith("_")]
            raise unknown_name(f"name in {where}:", name, known)
        found = getattr(found, name)
    if not callable(found):
        raise UsageError(f"{target!r} is a {type(found).__name__}. Name a class, or a function that takes a namespace.")
    return found


@outside_pytest()
def check_factory(name: str, factory: Any, options: Mapping[str, Any]) -> None:
    """Raise `UsageError` for a missing method or a wrong option, and `Unavailable` if the provider cannot run here."""
    check_members(name, factory)
    check_options(name, factory, options)
    if is_built_in(factory) and hasattr(factory, "preflight"):
        factory.preflight(**options)


def file_digest(path: Path) -> str:
    try:
        return sha256_of(path)[:16]
    except OSError:
        return "absent"


def is_installed(file: str) -> bool:
    return "site-packages" in file or "dist-packages" in file


def is_of_the_project(file: str) -> bool:
    """Whether a source file is neither installed, nor Python's, nor ours."""
    return not (file.startswith(_NOT_THE_PROJECT) or is_installed(file))


def project_modules() -> dict[str, Path]:
    """The file of each imported module of the project."""
    # Asking a lazy module for an attribute would load it.
    files = {name: vars(each).get("__file__") for name, each in sys.modules.copy().items() if type(each) is ModuleType}
    files.pop("__main__", None)
    return {name: Path(file) for name, file in files.items() if isinstance(file, str) and is_of_the_project(file)}


def digests_at_import() -> dict[str, str]:
    """By module of the project: its file's digest when we first saw it imported, whatever the file holds now."""
    modules = project_modules()
    for name, path in modules.items():
        spec = getattr(sys.modules.get(name), "__spec__", None)
        if name not in _imported or _imported[name][0] is not spec:
            _imported[name] = spec, file_digest(path)
    return {name: _imported[name][1] for name in modules}


def _import_module(name: str, root: Path) -> ModuleType:
    _search_also(root)
    return importlib.import_module(name)


def _import_file(path: Path) -> ModuleType:
    """The file's module, executed again if the file has changed or one of the project's modules was reloaded."""
    if not path.is_file():
        raise UsageError(f"The provider's file {path} does not exist.")
    path = path.resolve()
    name = FILE_MODULE + hashlib.sha256(bytes(path)).hexdigest()[:8]
    now, before = {**digests_at_import(), name: file_digest(path)}, _executed_with.pop(path, None)
    if name not in sys.modules or not before or any(now.get(key, old) != old for key, old in before.items()):
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        _search_also(path.parent)
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        # Not through the loader, whose cached bytecode misses an edit within the same second.
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    _executed_with[path] = digests_at_import()
    return sys.modules[name]


def _search_also(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
