"""One commit, checked out in a scratch folder, and the processes run on its code.

None of them outlives the worktree, or installs into the user's environment.
"""

import contextlib
import os
import shlex
import shutil
import signal
import site
import subprocess
import sys
import tempfile
import threading
import venv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec

from pytest_memorybench.config.settings import Settings
from pytest_memorybench.diagnosis.bisecting import in_worktree, worktree_imports
from pytest_memorybench.diagnosis.bisecting.repository import Repository, short
from pytest_memorybench.diagnosis.bisecting.submodules import Submodule, files_of, submodules_of
from pytest_memorybench.support.errors import MemorybenchError, UsageError
from pytest_memorybench.support.files import write_json
from pytest_memorybench.support.secrets import redact
from pytest_memorybench.support.text import one_line

_OUR_PACKAGE = Path(__file__).parents[2]
# No bytecode is written, so pytest would rewrite every plugin's assertions anew in each trial.
_QUIET = ("-q", "--tb=line", "-rfE", "--assert=plain")
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_NOT_THE_SYSTEM = {"tests", "test", "examples", "docs", "pytest_memorybench"}
# How long a process gets, after Ctrl-C, to delete its namespaces.
_GRACE_SECONDS = 60


class CannotRun(MemorybenchError):
    """This commit gives no result. The message says why."""


@dataclass
class Project:
    """What all the worktrees of one bisection share."""

    repository: Repository
    settings: Settings
    scratch: Path
    # The files of the bad commit and of HEAD, with their submodules. Any other file is the same for every commit.
    committed: set[str]
    setup: str | None = None
    # Files that the measurement needs and the bad commit lacks. Each worktree gets a copy from the checkout.
    lent: set[Path] = field(default_factory=set)
    # Modules that were never committed, and were imported from the checkout.
    borrowed: set[str] = field(default_factory=set)
    # By commit, the submodules that could not be checked out.
    missing: dict[str, list[Submodule]] = field(default_factory=dict)

    def missing_note(self, *commits: str) -> str:
        """A sentence, after a space, on the first submodule that these commits went without. Empty if none did."""
        for each in (each for commit in commits for each in self.missing.get(commit, ())):
            return (
                f" The submodule {one_line(each.path)} was left empty, since your clone lacks its commit "
                f"{short(each.commit)}: fetch that, or pass --setup 'git submodule update --init --recursive'."
            )
        return ""


class Worktree(contextlib.ExitStack):
    """A context manager, which `check_out` fills."""

    def __init__(self, project: Project, commit: str) -> None:
        super().__init__()
        self.project, self.commit = project, commit
        self.folder = Path(tempfile.mkdtemp(dir=project.scratch))
        self.top = self.folder / "tree" / project.repository.top.name
        self.root, self._cwd = self.place_of(project.settings.root), self.place_of(project.settings.cwd)
        self._log, self._hook = self.folder / "output.txt", self.folder / "hook"
        self.python = Path(sys.executable)
        self._environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1", "PY_COLORS": "0"}

    def place_of(self, path: Path) -> Path:
        """Where a path of the checkout is in this worktree. Any other path stays as it is."""
        inside = self.project.repository.relative(path)
        return path if inside is None else self.top / inside

    def check_out(self) -> None:
        repository = self.project.repository
        self.callback(self._remove)
        # The user's hooks are for the user's own checkouts.
        repository.git("-c", f"core.hooksPath={self._hook}", "worktree", "add", "--detach", str(self.top), self.commit)
        # A --setup that fetches them itself needs their folders empty.
        if "git submodule" not in (self.project.setup or ""):
            self.project.missing[self.commit] = [
                each
                for each in submodules_of(repository, self.commit)
                if not each.check_out(repository, self.top, self._hook)
            ]
        self._cwd.mkdir(parents=True, exist_ok=True)
        if self.project.setup:
            self._set_up(self.project.setup)
        for name in self.project.lent:
            (self.top / name).parent.mkdir(parents=True, exist_ok=True)
            (self.top / name).unlink(missing_ok=True)
            shutil.copyfile(repository.top / name, self.top / name)
        self._redirect_imports()

    def pytest(
        self, arguments: Sequence[str], task: in_worktree.Task, **streams: Any
    ) -> contextlib.AbstractContextManager["subprocess.Popen[bytes]"]:
        command = [str(self.python), "-m", "pytest", "-p", in_worktree.__name__, *_QUIET]
        variables = {in_worktree.TASK: msgspec.json.encode(task).decode(), "COLUMNS": "500"}
        return self.start([*command, f"--rootdir={self.root}", *arguments], variables, **streams)

    def check_imports(self) -> None:
        """Raise `UsageError` if a committed file was run from the user's checkout, in place of this commit's."""
        report = self._hook / worktree_imports.REPORT
        files = set(os.fsdecode(report.read_bytes()).splitlines()) if report.exists() else set()
        if strays := files & self.project.committed:
            raise UsageError(
                f"While {short(self.commit)} was measured, {one_line(min(strays))} was run from your checkout, so the "
                "result is not that commit's. Something loads it by an absolute path: make that path relative."
            )
        self.project.borrowed |= files

    def last_words(self) -> str:
        """The line of the last process's output that most likely says what went wrong."""
        lines = [line for line in self._log.read_text("utf-8", "replace").splitlines() if line.strip()]
        errors = [line for line in lines if line.startswith(("ERROR", "FAILED ", "E  ")) or ": error: " in line]
        return self.shown((errors or lines or ["it printed nothing"])[-1].removeprefix("ERROR:").removeprefix("E "))

    def shown(self, text: str) -> str:
        return one_line(redact(text.replace(f"{self.top}{os.sep}", "")), 400)

    def start(
        self, command: str | Sequence[str], variables: dict[str, str], **keywords: Any
    ) -> contextlib.AbstractContextManager["subprocess.Popen[bytes]"]:
        log = self.enter_context(self._log.open("wb"))
        environment = {**self._environment, "PWD": str(self._cwd), **variables}
        return _started(command, cwd=self._cwd, env=environment, **{"stdout": log, "stderr": log, **keywords})

    def _set_up(self, command: str) -> None:
        self.python = overlay_environment(self.folder / "venv")
        self._environment["VIRTUAL_ENV"] = self._environment["UV_PROJECT_ENVIRONMENT"] = str(self.folder / "venv")
        self._environment["PATH"] = os.pathsep.join([str(self.python.parent), os.environ.get("PATH", os.defpath)])
        # A server that it starts stays up for as long as the worktree.
        self._redirect_imports()
        if code := self.enter_context(self.start(command, {}, shell=True)).wait():
            raise CannotRun(f"--setup ended with exit code {code}: {self.last_words()}")
        # The command itself may be a script in the checkout.
        (self._hook / worktree_imports.REPORT).unlink(missing_ok=True)

    def _redirect_imports(self) -> None:
        project = self.project
        packages: dict[str, str | None] = dict.fromkeys(_packages(project.committed))
        # A submodule that --setup has fetched is known only by the names of its files in other commits.
        fetched = [name for name in project.committed if project.setup and (self.top / name).is_file()]
        files = {*files_of(project.repository, self.commit), *fetched}
        packages |= {name: str(self.top / at) for name, at in _packages(files).items()}
        settings = {
            "checkout": str(project.repository.top),
            "worktree": str(self.top),
            "scratch": str(self.folder),
            "committed": sorted(project.committed),
            "packages": packages,
            "apart": [str(project.scratch), sys.prefix, str(_OUR_PACKAGE)],
        }
        write_json(self._hook / worktree_imports.SETTINGS, settings)
        shutil.copyfile(worktree_imports.__file__, self._hook / "sitecustomize.py")
        inherited = [Path(entry).absolute() for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
        self._environment["PYTHONPATH"] = os.pathsep.join(map(str, [self._hook, *inherited]))

    def _remove(self) -> None:
        with _uninterrupted():
            shutil.rmtree(self.folder, ignore_errors=True)
            # Never `git worktree prune`, which would also forget a worktree of the user's on a disk that is unplugged.
            with contextlib.suppress(UsageError):
                self.project.repository.git("worktree", "remove", "--force", "--force", str(self.top))


def _packages(files: Iterable[str]) -> dict[str, str]:
    """What an install of the repository's projects would provide: each top-level name, and the folder that holds it."""
    paths = [path for path in map(PurePosixPath, files) if not _NOT_THE_SYSTEM.intersection(path.parts)]
    projects = {PurePosixPath(), *(path.parent for path in paths if path.name in _PROJECT_FILES)}
    sources = {project / "src" for project in projects}
    found = {}
    for path in sorted(paths, key=lambda path: -len(path.parts)):
        if path.name == "__init__.py" and (path.parent.parent in projects or path.parent.parent in sources):
            found[path.parent.name] = str(path.parent.parent)
        elif path.suffix == ".py" and path.parent in sources and path.with_name("__init__.py") not in paths:
            found[path.stem] = str(path.parent)
    return {name: folder for name, folder in found.items() if name and name not in sys.stdlib_module_names}


@contextlib.contextmanager
def _started(command: str | Sequence[str], **keywords: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """When the block ends, so does the process, with all that it left running."""
    process = subprocess.Popen(command, **{"stdin": subprocess.DEVNULL, **keywords}, start_new_session=True)
    try:
        yield process
    finally:
        try:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_GRACE_SECONDS)
        finally:
            if hasattr(os, "killpg"):
                with contextlib.suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.wait()


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Keep a second Ctrl-C from cutting a cleanup short."""
    with contextlib.ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            restore.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN))
        yield


def overlay_environment(folder: Path) -> Path:
    """Make a virtual environment that sees this one's packages and takes all new installs. Return its interpreter."""
    builder = venv.EnvBuilder(symlinks=os.name != "nt")
    builder.create(folder)
    python = Path(builder.ensure_directories(folder).env_exe)
    ours = [*([site.getusersitepackages()] if site.ENABLE_USER_SITE else []), *site.getsitepackages()]
    # Last by name, so that what is installed here comes first.
    for packages in site.getsitepackages([str(folder)]):
        if Path(packages).is_dir():
            lines = [f"import site; site.addsitedir({each!a})\n" for each in ours]
            Path(packages, "zz_outer.pth").write_text("".join(lines), encoding="ascii")
    # The outer `pip` command would install into the outer environment.
    for name in ("pip", "pip3", f"pip3.{sys.version_info[1]}"):
        if os.name == "nt":
            python.with_name(f"{name}.cmd").write_text(f'@"{python}" -m pip %*\n', encoding="utf-8")
        else:
            python.with_name(name).write_text(f'#!/bin/sh\nexec {shlex.quote(str(python))} -m pip "$@"\n', "utf-8")
            python.with_name(name).chmod(0o755)
    return python
