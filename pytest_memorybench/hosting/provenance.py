"""Which code a provider runs: where its system is imported from, and digests that show when it has changed."""

import contextlib
import hashlib
import importlib.util
import inspect
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from pytest_memorybench.hosting.registry import ProviderSpec
from pytest_memorybench.providers.signatures import is_built_in
from pytest_memorybench.support.files import sha256_of

# For a built-in provider, by its module: the package that is the system under test.
_SYSTEMS = {"mem0": "mem0", "langgraph": "langgraph", "graphiti": "graphiti_core", "mempalace": "mempalace"}
_IMPORT = re.compile(r"(?:^|[:;])[ \t]*(?:import (\w+)|from (\w+)[\w.]* import )", re.MULTILINE)
_OURS = "pytest_memorybench"
_NOT_THE_PROJECT = tuple(f"{Path(file).parent}{os.sep}" for file in (os.__file__, Path(__file__).parent))


def file_digest(path: Path) -> str:
    try:
        return sha256_of(path)[:16]
    except OSError:
        return "absent"


def project_code(root: Path) -> dict[str, str]:
    """A digest of each imported module that is not installed: by its path under `root`, else by its name."""
    found = {}
    for name, module in sys.modules.copy().items():
        # Asking a lazy module for an attribute would load it.
        file = vars(module).get("__file__") if type(module) is ModuleType and name != "__main__" else None
        if isinstance(file, str) and not file.startswith(_NOT_THE_PROJECT) and not is_installed(file):
            path = Path(file)
            found[path.relative_to(root).as_posix() if path.is_relative_to(root) else name] = file_digest(path)
    return found


def provider_code(spec: ProviderSpec, places: dict[str, str]) -> dict[str, str]:
    """What `project_code` cannot see: the releases of the provider's packages, and a source that is not imported."""
    code = {f"the package {package}": place.partition(" (")[2] for package, place in places.items()}
    where = spec.target.rpartition(":")[0]
    if spec.given is not None:
        kinds = spec.given.__mro__ if isinstance(spec.given, type) else ()
        functions = filter(inspect.isfunction, [spec.given, *(each for kind in kinds for each in vars(kind).values())])
        # By function, since a notebook keeps no source for a class.
        with contextlib.suppress(OSError):
            code[spec.name] = hashlib.sha256("".join(map(inspect.getsource, functions)).encode()).hexdigest()[:16]
    elif where.endswith(".py"):
        code |= file_code(Path(where), spec.root)
    return code


def file_code(path: Path, root: Path) -> dict[str, str]:
    name = path.relative_to(root).as_posix() if path.is_relative_to(root) else f"the file {path.name}"
    return {name: file_digest(path)}


def imported_from(spec: ProviderSpec) -> dict[str, str]:
    """For each package that the provider itself imports, where it is found and which release that is."""
    places = {}
    for package in _packages(spec) if spec.target and "python" not in spec.options else ():
        found = importlib.util.find_spec(package) if package not in sys.modules else sys.modules[package].__spec__
        if found is not None and (where := next(iter(found.submodule_search_locations or ()), found.origin)):
            place = Path(where)
            releases = [each.stem for each in place.parent.glob(f"{package}*.dist-info")]
            release = f" ({min(releases, key=len)})" if releases else ""
            places[package] = _shown(place, spec.root) + release
    return places


def passed_over(places: dict[str, str], root: Path) -> Iterator[str]:
    """A warning for each package of which the project has a copy that is not the one in use."""
    for package, place in places.items():
        for copy in (package, f"src/{package}"):
            if (root / copy / "__init__.py").is_file() and place.partition(" (")[0] != copy:
                yield (
                    f"{package} was imported from {place}, and not from this project's {copy}/. "
                    "To measure that copy, install it with `pip install -e .`"
                )


def _packages(spec: ProviderSpec) -> list[str]:
    if is_built_in(spec.factory):
        return list(filter(None, [_SYSTEMS.get(spec.factory.__module__.rpartition(".")[2])]))
    try:
        source = Path(inspect.getfile(spec.factory)).read_text("utf-8", "replace")
    except (OSError, TypeError):
        return []
    return imports_in(f"import {spec.factory.__module__}\n{source}")


def imports_in(source: str) -> list[str]:
    """The top-level modules that some code imports anywhere, apart from Python's, pytest's and ours."""
    tops = {"".join(found) for found in _IMPORT.findall(source)} - {_OURS, "pytest", *sys.stdlib_module_names}
    return sorted(top for top in tops if not top.startswith("_"))


def is_installed(file: str) -> bool:
    return "site-packages" in file or "dist-packages" in file


def _shown(path: Path, root: Path) -> str:
    for base, prefix in ((root, ""), (Path.home(), "~/")):
        if path.is_relative_to(base):
            return prefix + path.relative_to(base).as_posix()
    return path.as_posix()
