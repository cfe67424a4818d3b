"""Which code a provider runs: where its system is imported from, and digests that show when it has changed."""

import contextlib
import functools
import hashlib
import importlib.util
import inspect
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, FunctionType
from typing import cast

from pytest_memorybench.hosting.loading import FILE_MODULE, digests_at_import, file_digest, project_modules
from pytest_memorybench.hosting.registry import ProviderSpec
from pytest_memorybench.providers.signatures import is_built_in
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.grouping import grouped

# For a built-in provider, by its module: the package that is the system under test.
_SYSTEMS = {"mem0": "mem0", "langgraph": "langgraph", "graphiti": "graphiti_core", "mempalace": "mempalace"}
_IMPORT = re.compile(r"(?:^|[:;])[ \t]*(?:import (\w+)|from (\w+)[\w.]* import )", re.MULTILINE)
_OURS = "pytest_memorybench"


def project_code(root: Path) -> dict[str, str]:
    """A digest of each module of the project as it was imported: by its path under `root`, else by its name."""
    files, digests = project_modules(), digests_at_import()
    return {
        path.relative_to(root).as_posix() if path.is_relative_to(root) else name: digests[name]
        for name, path in files.items()
        if name in digests
    }


def provider_code(spec: ProviderSpec, places: dict[str, str]) -> dict[str, str]:
    """The releases of the provider's packages, and a digest of its source. Outdated code is refused."""
    if spec.target and "python" not in spec.options:
        _refuse_outdated(spec)
    code = {f"the package {package}": place.partition(" (")[2] for package, place in places.items()}
    where = spec.target.rpartition(":")[0]
    if spec.given is not None:
        functions = _functions([spec.given])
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
    """Where each package that the provider itself imports is found, and which release it is."""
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


def _refuse_outdated(spec: ProviderSpec) -> None:
    """Raise `UsageError` if this process holds code that the provider may run, and whose file has changed since."""
    digests, packages = digests_at_import(), _packages(spec)
    files = {
        name: path
        for name, path in project_modules().items()
        if type(getattr(sys.modules[name], "__loader__", None)) is SourceFileLoader and path.is_file()
        if name.partition(".")[0] in packages or (path.is_relative_to(spec.root) and not is_built_in(spec.factory))
        if not name.startswith(FILE_MODULE) or name == getattr(spec.factory, "__module__", None)
    }
    # An edit may also precede our first look, or a reload may have left the old functions in use.
    held = _functions([spec.given, *(value for name in files for value in vars(sys.modules[name]).values())])
    by_file = grouped(
        (getattr(inspect.unwrap(each), "__code__", each.__code__) for each in held), lambda code: Path(code.co_filename)
    )
    for name, path in files.items():
        digest = file_digest(path)
        if digest != digests[name] or not all(_is_defined_in(path, digest, code) for code in by_file.get(path, ())):
            raise UsageError(
                f"{_shown(path, spec.root)} has changed since this process imported it, so its old code would be "
                "measured. Start Python again, or importlib.reload() it and all that imports from it."
            )


def _functions(values: Sequence[object]) -> list[FunctionType]:
    """The functions among the values, and the methods of the classes among them."""
    kinds = [kind for value in values if issubclass(type(value), type) for kind in cast(type, value).__mro__]
    members = [*values, *(member for kind in kinds for member in vars(kind).values())]
    return [each for each in members if type(each) is FunctionType]


@functools.cache
def _compiled(path: Path, digest: str) -> dict[str, list[CodeType]]:
    """By name, the code of every function in the file that has this digest."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = [compile(path.read_bytes(), path, "exec", dont_inherit=True)]
    for code in found:
        found += [each for each in code.co_consts if isinstance(each, CodeType)]
    return grouped(found, lambda code: code.co_name)


def _is_defined_in(path: Path, digest: str, code: CodeType) -> bool:
    """Whether the file still defines the function so. One that it no longer names may be left over from a reload."""
    try:
        return code in _compiled(path, digest).get(code.co_name, [code])
    except SyntaxError:
        return False


def _shown(path: Path, root: Path) -> str:
    for base, prefix in ((root, ""), (Path.home(), "~/")):
        if path.is_relative_to(base):
            return prefix + path.relative_to(base).as_posix()
    return path.as_posix()
