"""`memorybench init`: write what a project needs to be gated, and overwrite nothing."""

import argparse
import json
import os
import shlex
import shutil
from collections.abc import Iterable, Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from pytest_memorybench.cli.shared import add_flags, comma_separated
from pytest_memorybench.config.options import given
from pytest_memorybench.config.project import parse_toml, read_table
from pytest_memorybench.config.settings import resolve
from pytest_memorybench.support.errors import MemorybenchError, UsageError, unknown_name
from pytest_memorybench.support.files import atomic_open, replacing
from pytest_memorybench.support.git import quiet_git
from pytest_memorybench.support.paths import bundled

TEMPLATES = Path(__file__).with_name("templates")
# The suites that the workflow gates, none of which needs a download.
_GATED = ("smoke", "synthetic", "behaviour", "conformance")
SUITES = (*_GATED, "locomo")
# Every message to an agent costs money, so it starts with little.
_GATED_FOR_AGENTS = ("smoke", "agent")
_WORKFLOW = ".github/workflows/memorybench.yml"
_DRIFT_WORKFLOW = ".github/workflows/memorybench-drift.yml"
_IGNORED = (".memorybench/", ".benchmarks/")
_SETTINGS = ("histories", "sample", "recordings")
# The bundled folders that a suite needs beside its own.
_NEEDS = {"custom": ("fixtures",)}
_PACKAGE = "pytest-memorybench"
# A file that may list the package, and the commands that install from it.
_INSTALLERS = {
    "uv.lock": ("python -m pip install uv", "uv sync --locked --all-groups --all-extras"),
    "poetry.lock": ("pipx install poetry", "poetry install --all-groups --all-extras"),
    "requirements-dev.txt": ("python -m pip install -r requirements-dev.txt",),
    "requirements.txt": ("python -m pip install -r requirements.txt",),
}
_TO_FILL_IN = """\
      # EDIT THIS STEP: install your project, and pytest-memorybench from where you got it (a wheel, or a pinned
      # git address). It has no release on PyPI, so a package of that name there is someone else's.
      # The action also finds the environment that `uv sync` or `poetry install` makes.
      - name: Install
        run: |
          echo "::error::Fill in this workflow's Install step."
          exit 1"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", type=Path, default=Path(), metavar="DIR", help="the project's folder (this one)"
    )
    parser.add_argument(
        "--suite", action="append", metavar="NAME", help="write only this suite and what it needs, or `all`; repeatable"
    )
    parser.add_argument("--provider", dest="use", metavar="NAME", help="your provider, in place of a template for one")
    parser.add_argument(
        "--agent", action="store_true", help="start from an agent; not needed if --provider names one that imports"
    )
    add_flags(parser, *_SETTINGS)


def run(args: argparse.Namespace) -> int:
    root: Path = args.folder.resolve()
    if not root.is_dir():
        raise UsageError(f"{args.folder} is no folder. Name the project's folder, or make it first.")
    suites = _chosen_suites(args.suite)
    if suites and (args.use or args.agent):
        raise UsageError("--suite only adds a suite to a project. Leave it out, or else --provider and --agent.")
    agent = args.agent or (args.use is not None and _is_agent(args.use, root))
    chosen = {**({"recordings": "recordings"} if agent else {}), **given(args)}
    start = _Start(args.use, agent, "recordings" in chosen)
    settings = _as_toml(chosen, root)
    for name, content in _suite_files(suites) if suites else _project_files(root, start):
        print(_create(root, name, content))
    if settings or not suites:
        print(_add_settings(root, settings, start))
    print("\nNext:", *(_commands(suites) if suites else _steps(root, start)), *_advice(root), sep="\n")
    return 0


class _Start(NamedTuple):
    """What a project starts from. `use` is None where its provider is still to be written."""

    use: str | None
    agent: bool
    recorded: bool

    @property
    def suites(self) -> str:
        return " ".join(f"suites/{suite}" for suite in (_GATED_FOR_AGENTS if self.agent else _GATED))


def _is_agent(name: str, root: Path) -> bool:
    from pytest_memorybench.hosting.registry import find_provider

    try:
        return find_provider(name, resolve({}, read_table(root), root, root)).is_agent
    except MemorybenchError as error:
        raise UsageError(f"{error} If it is an agent that cannot be loaded here, add --agent.") from None


def _as_toml(flags: Mapping[str, Any], root: Path) -> str:
    """The flags as lines of TOML. A path stays as typed, and so is relative to the project."""
    checked = resolve(flags, {}, root, Path())
    values = {name: getattr(checked, name) for name in flags}
    plain = {name: value.as_posix() if isinstance(value, Path) else value for name, value in values.items()}
    return "".join(f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in plain.items())


def _chosen_suites(flags: list[str] | None) -> list[str]:
    carried = sorted({path.parent.name for path in bundled("suites").glob("*/test_*.py")})
    names = list(dict.fromkeys(name.strip(" /").removeprefix("suites/") for name in comma_separated(flags)))
    for name in names:
        if name not in (*carried, "all"):
            raise unknown_name("suite", name, [*carried, "all"])
    return carried if "all" in names else names


def _suite_files(suites: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    top = bundled("suites").parent
    for suite in suites:
        for folder in (f"suites/{suite}", *_NEEDS.get(suite, ())):
            for path in sorted((top / folder).rglob("*")):
                name = path.relative_to(top)
                if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in name.parts):
                    yield name.as_posix(), path.read_bytes()


def _project_files(root: Path, start: _Start) -> Iterator[tuple[str, bytes]]:
    yield from _suite_files(["smoke"] if start.agent else SUITES)
    if start.agent:
        yield "suites/agent/test_agent.py", (TEMPLATES / "agent_scenario.py").read_bytes()
    if start.use is None:
        yield "memory_provider.py", (TEMPLATES / f"{'agent' if start.agent else 'memory'}_provider.py").read_bytes()
    yield ".github/actions/memorybench/action.yml", bundled("action.yml").read_bytes()
    for name, template in [(_WORKFLOW, "workflow.yml"), *[(_DRIFT_WORKFLOW, "drift.yml")] * start.recorded]:
        text = filled(TEMPLATES / template, root)
        yield name, text.replace(_Start(None, False, False).suites, start.suites).encode()


def _commands(suites: Iterable[str]) -> Iterator[str]:
    for suite in suites:
        yield f"  pytest suites/{suite}" + (" --mb-data fixtures/example.yaml" if suite == "custom" else "")


def _steps(root: Path, start: _Start) -> Iterator[str]:
    install = "Check" if _install_commands(root) else "Fill in"
    command = f"pytest {start.suites}"
    and_name = "" if start.agent else ', and set provider = "mine" in pyproject.toml'
    steps = (
        *([] if start.use else [command, f"Fill in memory_provider.py{and_name}."]),
        f"{command} --update-snapshots",
        f"{install} the Install step of {_WORKFLOW}, and commit it all, with snapshots/.",
    )
    yield from (f"  {number}. {step}" for number, step in enumerate(steps, 1))
    if start.recorded:
        yield "Commit the recordings too. Their replies quote the dataset, so its licence applies to them."
        yield f"{_DRIFT_WORKFLOW} needs the same Install step, and your model's key as a secret."
    if start.agent:
        yield "`memorybench init --suite behaviour` adds many more scenarios, each of which calls your model."
    else:
        yield "A bare `pytest` also runs suites/locomo, which downloads its data, unless `testpaths` is set."


def _create(root: Path, name: str, content: bytes) -> str:
    path = root / name
    if os.path.lexists(path):
        return f"skipped {name}: it exists"
    nearest = next(folder for folder in path.parents if os.path.lexists(folder))
    if not nearest.is_dir() or not nearest.resolve().is_relative_to(root):
        return f"skipped {name}: {nearest.relative_to(root).as_posix()} is not a folder of this project"
    with atomic_open(path) as file:
        file.write(content)
    return f"wrote   {name}"


def _add_settings(root: Path, chosen: str, start: _Start) -> str:
    path, template = root / "pyproject.toml", (TEMPLATES / "settings.toml").read_text(encoding="utf-8")
    if start.use or start.agent:
        use = start.use or "memory_provider.py:Assistant"
        named = f"provider = {json.dumps(use, ensure_ascii=False)}\n"
        template, chosen = "[tool.memorybench]\n\n", named + chosen
    table = template.replace("\n\n", f"\n{chosen}\n", 1).rstrip() + "\n"
    if not os.path.lexists(path):
        return _create(root, path.name, table.encode())
    try:
        content = _appended(path, table)
    except ValueError as error:
        return f"skipped pyproject.toml: {error}. These are the settings to add:\n\n{table}"
    if content is None:
        return "skipped pyproject.toml: it has [tool.memorybench]" + (
            f". Set these there:\n\n{chosen}" if chosen else ""
        )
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
        tools = parse_toml(old.decode()).get("tool")
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not valid TOML ({error})") from None
    if isinstance(tools, dict) and "memorybench" in tools:
        return None
    gap = "" if not old else "\n" if old.endswith(b"\n") else "\n\n"
    new = old + (gap + table).replace("\n", "\r\n" if b"\r\n" in old else "\n").encode("utf-8")
    try:
        if isinstance(parse_toml(new.decode())["tool"], dict):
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


def filled(template: Path, root: Path) -> str:
    """A workflow, with the project's branches and the step that installs it."""
    commands = "".join(f"\n          {command}" for command in _install_commands(root))
    step = f"      # Add whatever else your provider needs.\n      - name: Install\n        run: |{commands}"
    text = template.read_text(encoding="utf-8").replace("@BRANCHES@", json.dumps(_branches(root)))
    return text.replace("@INSTALL@", step if commands else _TO_FILL_IN)


def _install_commands(root: Path) -> tuple[str, ...]:
    """Empty where CI has no known way to the package."""
    for name, commands in _INSTALLERS.items():
        if (root / name).is_file() and _PACKAGE.encode() in (root / name).read_bytes().replace(b"_", b"-"):
            return commands
    source = _installed_from(root)
    return (f"python -m pip install {shlex.quote(source)}",) if source else ()


def _installed_from(root: Path) -> str | None:
    """What pip recorded of this install, if CI can reach it too: a file in the project, or an https address."""
    try:
        origin = json.loads(metadata.distribution(_PACKAGE).read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return None
    url = urlsplit(origin.get("url", ""))
    if url.scheme == "file":
        path = Path(url2pathname(url.path)).resolve()
        return f"./{path.relative_to(root).as_posix()}" if path.is_relative_to(root) and path.exists() else None
    # A user name or a query may be a credential.
    if url.scheme != "https" or url.username or url.query:
        return None
    if commit := origin.get("vcs_info"):
        return f"{_PACKAGE} @ {commit['vcs']}+{url.geturl()}@{commit['commit_id']}"
    return str(url.geturl())


def _branches(root: Path) -> list[str]:
    """The usual names of a default branch, and the remote's own where git knows it."""
    head = quiet_git(root, "symbolic-ref", "--short", "refs/remotes/origin/HEAD") or "main"
    return list(dict.fromkeys(["main", "master", head.removeprefix("origin/")]))
