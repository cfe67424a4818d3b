"""Comparing a remote worker's code, packages and data with the controller's own."""

import contextlib
import glob
import hashlib
import importlib.util
import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from importlib import metadata
from pathlib import Path

from pytest_memorybench.config.options import OPTIONS
from pytest_memorybench.config.settings import Settings
from pytest_memorybench.engine.events import Plan
from pytest_memorybench.engine.plan import Planner
from pytest_memorybench.hosting.loading import file_digest, is_installed
from pytest_memorybench.hosting.provenance import imports_in, project_code
from pytest_memorybench.plugin.links import Inventory, Welcome
from pytest_memorybench.storage.code import is_input
from pytest_memorybench.storage.folder import MANIFEST
from pytest_memorybench.support.git import quiet_git
from pytest_memorybench.support.paths import bundled

_OURS = "pytest_memorybench"
_CODE = (".py", ".js", ".ts")
_SETTINGS = (".json", ".toml", ".yaml", ".yml", ".ini", ".cfg", ".conf", ".txt", ".md", ".j2", ".jinja")
# xdist copies the controller's pytest into a worker's folder.
_NEVER_COMPARED = re.compile(r"(_?pytest|(.*/)?(__pycache__|node_modules|_bundled))/")
# What this process first found. A socket server runs one worker after another, and keeps the modules that they load.
_first_found: dict[str, str] = {}


def project_files(settings: Settings) -> dict[str, bool]:
    """The project's code, settings and data files, and for each whether it must exist on both machines."""
    root = settings.root
    tracked = _in_git(root, "--cached", "--recurse-submodules")
    others = _in_git(root, "--others", "--exclude-standard") if tracked else _below(root)
    environments = tuple(name.removesuffix("pyvenv.cfg") for name in others if name.endswith("/pyvenv.cfg"))
    runs = [name.removesuffix(MANIFEST) for name in others if name.endswith(f"/{MANIFEST}")]
    outputs = (*runs, f"{OPTIONS['snapshot-dir'].default}/")
    names = [
        name
        for name in (*tracked, *(name for name in others if name.endswith(_CODE + _SETTINGS)))
        if not (_NEVER_COMPARED.match(name) or name.startswith(environments))
        if name.endswith(_CODE) or (not name.startswith(outputs) and is_input(name, settings))
    ]
    # An untracked file may be some program's output, and --rsyncdir leaves out hidden ones. Unless the code names them.
    sure = {name for name in names if (name in tracked or name.endswith(_CODE)) and "/." not in f"/{name}"}
    source = _source(root / name for name in names) + str([settings.option, settings.providers])
    return {name: name in sure or name.rpartition("/")[2] in source for name in names}


def take_inventory(planner: Planner, plan: Plan, welcome: Welcome) -> Inventory:
    """Describe this worker, and have the plan name its data as the controller finds it."""
    settings, root = planner.settings, planner.settings.root
    providers = [Path(spec.target.rpartition(":")[0]) for spec in planner.specs.values() if ".py:" in spec.target]
    # A provider's file may lie outside the project, with the modules that it imports.
    beside = [path for each in providers if not each.is_relative_to(root) for path in each.parent.glob("*.py")]
    loaded = [root / name for name in project_code(root) if name.endswith(".py") and not _NEVER_COMPARED.match(name)]
    code = {_name(path, root) for path in (*providers, *beside, *loaded, settings.prompts) if path}
    code |= {name for name, needed in project_files(settings).items() if needed and name.endswith(".py")}
    files = {*welcome.files, *code}
    for request in (request for request in plan.requests.values() if request["data"]):
        files.add(name := _name(Path(request["data"]), root))
        request["data"] = str(Path(welcome.root, name))
    systems = [package for result in plan.results for package in result.system.imported_from]
    own = {root, *(path.parent for path in beside)}
    needed = {_OURS, *_outside(own, [*imports_in(_source(providers + loaded)), *systems])}
    # The project's other files, and ours, may be imported only later.
    later = _outside(own, imports_in(_source([*map(root.joinpath, code), *Path(__file__).parents[1].rglob("*.py")])))
    inventory = Inventory(sorted(files), sorted({*needed, *later}), [*code, *map("the package {}".format, needed)], {})
    inventory.found = {name: _first_found.setdefault(name, value) for name, value in _find(inventory, root).items()}
    return inventory


def differences(worker: Inventory, files: Mapping[str, bool], root: Path) -> Iterator[str]:
    """How a worker differs from this machine, whose `project_files` are `files`."""
    here, there = _find(worker, root), worker.found
    for name in sorted(here.keys() | there.keys()):
        if name not in here or name not in there:
            if files.get(name) or name in worker.required:
                yield f"{name} is missing {'there' if name in here else 'here'}"
        elif here[name] != there[name]:
            is_version = "." in here[name]
            yield f"{name} is {there[name]} there and {here[name]} here" if is_version else f"{name} differs"


def _find(inventory: Inventory, root: Path) -> dict[str, str]:
    """A digest or a version of all that the inventory names, if this machine has it."""
    found = {name: _digest(root / name) for name in inventory.files if (root / name).exists()}
    found |= {f"the data of {_OURS}": _digest(bundled("fixtures")), "Python": "{}.{}".format(*sys.version_info)}
    for module in inventory.modules:
        name, place = f"the package {module}", _place_of(module)
        # A version does not tell two commits apart, so files are compared too.
        if place and not is_installed(str(place)):
            found[name] = _digest(place)
        elif place and name in inventory.required:
            # But those of a compiled package vary with the platform, and those of a namespace with its other members.
            is_namespace = place.is_dir() and not (place / "__init__.py").exists()
            varies = is_namespace or any(path.suffix in (".so", ".pyd") for path in (place, *place.rglob("*")))
            found[name] = "present" if varies else _digest(place)
    return found | _versions(set(inventory.modules) - {_OURS})


def _versions(modules: set[str]) -> dict[str, str]:
    """The versions of the distributions that hold these modules, and of all that they require."""
    wanted, versions = sorted(modules), {}
    # `metadata.packages_distributions` takes seconds, and before Python 3.11 overlooks most.
    for each in metadata.distributions():
        if modules.intersection(re.findall(r"(?m)^\w+", each.read_text("RECORD") or "")):
            wanted.append(each.metadata["Name"])
    for package in wanted:
        with contextlib.suppress(metadata.PackageNotFoundError, ValueError):
            about = metadata.metadata(package)
            if (name := f"the version of {about['Name']}") not in versions:
                # Without the build's label, as in 2.13.0+cpu.
                versions[name] = about["Version"].partition("+")[0]
                lines = (line for line in about.get_all("Requires-Dist", ()) if "extra ==" not in line)
                wanted += {re.split(r"[^\w.-]", line)[0] for line in lines}.difference(wanted)
    return versions


def _place_of(module: str) -> Path | None:
    """Where a top-level module or package would be imported from."""
    with contextlib.suppress(ValueError):
        if (spec := importlib.util.find_spec(module)) and (spec.has_location or spec.submodule_search_locations):
            return Path(next(iter(spec.submodule_search_locations or [str(spec.origin)])))
    return None


def _outside(folders: Collection[Path], modules: Iterable[str]) -> Iterator[str]:
    """The modules that are not among the files of these folders."""
    for module in modules:
        if not (place := _place_of(module)) or is_installed(str(place)) or not any(map(place.is_relative_to, folders)):
            yield module


def _digest(path: Path) -> str:
    if not path.is_dir():
        return file_digest(path)
    files = [(name, file_digest(path / name)) for name in sorted(_below(path)) if not _NEVER_COMPARED.match(name)]
    return hashlib.sha256(ascii(files).encode()).hexdigest()


def _below(folder: Path) -> set[str]:
    """The files in a folder and its subfolders, apart from hidden ones."""
    names = glob.glob("**", root_dir=folder, recursive=True)  # noqa: PTH207
    return {name.replace(os.sep, "/") for name in names if (folder / name).is_file()}


def _in_git(root: Path, *which: str) -> set[str]:
    return set(filter(None, (quiet_git(root, "ls-files", "-z", *which) or "").split("\0")))


def _source(paths: Iterable[Path]) -> str:
    return "\n".join(path.read_text("utf-8", "replace") for path in paths if path.suffix == ".py" and path.is_file())


def _name(path: Path, root: Path) -> str:
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
