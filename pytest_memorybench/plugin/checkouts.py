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
from pytest_memorybench.plugin.links import Inventory
from pytest_memorybench.storage.code import of_the_system
from pytest_memorybench.storage.folder import MANIFEST
from pytest_memorybench.support.git import quiet_git
from pytest_memorybench.support.paths import bundled

_OURS = "pytest_memorybench"
_SETTINGS = (".json", ".toml", ".yaml", ".yml", ".ini", ".cfg", ".conf", ".txt", ".md", ".j2", ".jinja")
_CODE = (".py", ".js", ".ts")
# xdist copies the controller's pytest into a worker's folder.
_NEVER_COMPARED = {"__pycache__", "node_modules", "_bundled", "pytest", "_pytest"}
# What this process first found. A socket server runs one worker after another, and keeps the modules that they load.
_first_found: dict[str, str] = {}


def project_files(settings: Settings) -> dict[str, bool]:
    """The project's code and settings files, and for each whether it must exist on both machines."""
    root = settings.root
    tracked = _in_git(root, "--cached", "--recurse-submodules")
    others = _in_git(root, "--others", "--exclude-standard") if tracked else set(_below(root))
    # Environments and the folders of runs.
    made = [(root / name).parent for name in others if name.endswith(("/pyvenv.cfg", f"/{MANIFEST}"))]
    outputs = {*made, settings.snapshot_dir, root / OPTIONS["snapshot-dir"].default, settings.recordings, settings.out}
    names = [
        name
        for name in (*tracked, *(name for name in others if name.endswith(_CODE + _SETTINGS)))
        if _NEVER_COMPARED.isdisjoint(name.split("/")) and (outputs - {root}).isdisjoint((root / name).parents)
        if name.endswith((".py", ".toml")) or of_the_system({name: ""})
    ]
    source = _source(root / name for name in names) + str([settings.option, settings.providers])
    # An untracked file may be some program's output, and --rsyncdir leaves out hidden ones. Unless the code names them.
    sure = {name for name in names if (name in tracked or name.endswith(_CODE)) and "/." not in f"/{name}"}
    return {name: name in sure or name.rpartition("/")[2] in source for name in names}


def take_inventory(planner: Planner, plan: Plan, theirs: Collection[str]) -> Inventory:
    """Describe this worker. `theirs` are the controller's `project_files`."""
    settings, root = planner.settings, planner.settings.root
    providers = [Path(spec.target.rpartition(":")[0]) for spec in planner.specs.values() if ".py:" in spec.target]
    loaded = [*providers, *(root / name for name in project_code(root) if name.endswith(".py"))]
    loaded = [path for path in loaded if _NEVER_COMPARED.isdisjoint(_name(path, root).split("/"))]
    # A provider's file may lie outside the project, with the modules that it imports.
    beside = [path for each in providers if not each.is_relative_to(root) for path in each.parent.glob("*.py")]
    code = {_name(path, root) for path in (*loaded, *beside, *filter(None, [settings.prompts]))}
    code |= {name for name in project_files(settings) if name.endswith(".py") and "/." not in f"/{name}"}
    data = [_name(Path(request["data"]), root) for request in plan.requests.values() if request["data"]]
    systems = {package for result in plan.results for package in result.system.imported_from}
    own = [root, *(path.parent for path in beside)]
    needed = {name for name in (*imports_in(_source(loaded)), *systems) if not _lies_in(name, own)} | {_OURS}
    # The project's other files, and ours, may be imported only later.
    later = imports_in(_source([*(root / name for name in code), *Path(__file__).parents[1].rglob("*.py")]))
    inventory = Inventory(
        files=sorted({*theirs, *code, *data}),
        modules=sorted({name for name in later if not _lies_in(name, own)} | needed),
        required=sorted({*code, *(f"the package {name}" for name in needed)}),
        found={},
    )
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
            is_version = name.startswith("the version")
            yield f"{name} is {there[name]} there and {here[name]} here" if is_version else f"{name} differs"


def _find(inventory: Inventory, root: Path) -> dict[str, str]:
    """A digest or a version of all that the inventory names, if this machine has it."""
    found = {name: _digest(root / name) for name in inventory.files if (root / name).exists()}
    found[f"the data of {_OURS}"] = _digest(bundled("fixtures"))
    found["the version of Python"] = "{}.{}".format(*sys.version_info)
    for module in inventory.modules:
        name, place = f"the package {module}", _place_of(module)
        # A version does not tell two commits apart. But a compiled package's files differ between platforms.
        if place and not is_installed(str(place)):
            found[name] = _digest(place)
        elif place and name in inventory.required:
            compiled = any(path.suffix in (".so", ".pyd") for path in (place, *place.rglob("*")))
            found[name] = "compiled" if compiled else _digest(place)
    providing = metadata.packages_distributions()
    # The list grows by what each package requires. A build's label, as in 2.13.0+cpu, is left out.
    for package in (packages := [package for module in inventory.modules for package in providing.get(module, ())]):
        with contextlib.suppress(metadata.PackageNotFoundError):
            about = metadata.metadata(package)
            if (name := f"the version of {about['Name']}") not in found:
                found[name] = about["Version"].partition("+")[0]
                lines = (line for line in about.get_all("Requires-Dist", ()) if "extra ==" not in line)
                packages += [re.split(r"[^\w.-]", line)[0] for line in lines]
    return found


def _place_of(module: str) -> Path | None:
    """Where a top-level module or package would be imported from."""
    with contextlib.suppress(ValueError):
        if (spec := importlib.util.find_spec(module)) and spec.has_location and spec.origin:
            return Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
    return None


def _lies_in(module: str, folders: Iterable[Path]) -> bool:
    place = _place_of(module)
    return bool(place and not is_installed(str(place)) and any(map(place.is_relative_to, folders)))


def _digest(path: Path) -> str:
    if not path.is_dir():
        return file_digest(path)
    names = sorted(name for name in _below(path) if _NEVER_COMPARED.isdisjoint(name.split("/")))
    return hashlib.sha256(ascii([(name, file_digest(path / name)) for name in names]).encode()).hexdigest()


def _below(folder: Path) -> list[str]:
    """The files in a folder and its subfolders, apart from hidden ones."""
    names = glob.glob("**", root_dir=folder, recursive=True)  # noqa: PTH207
    return [name.replace(os.sep, "/") for name in names if (folder / name).is_file()]


def _in_git(root: Path, *which: str) -> set[str]:
    return set(filter(None, (quiet_git(root, "ls-files", "-z", *which) or "").split("\0")))


def _source(paths: Iterable[Path]) -> str:
    return "\n".join(path.read_text("utf-8", "replace") for path in paths if path.suffix == ".py" and path.is_file())


def _name(path: Path, root: Path) -> str:
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
