"""Starting processes in a worktree, so that none outlives it and none installs into the user's environment."""

import contextlib
import os
import shlex
import signal
import site
import subprocess
import sys
import threading
import venv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

# How long a process gets, after Ctrl-C, to delete its namespaces.
_GRACE_SECONDS = 60


@contextlib.contextmanager
def started(command: str | Sequence[str], **keywords: Any) -> Iterator["subprocess.Popen[bytes]"]:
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
def uninterrupted() -> Iterator[None]:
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
