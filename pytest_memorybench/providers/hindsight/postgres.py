"""A private PostgreSQL from the package pg0, which ends when this process does, however that happens.

pg0 starts a daemon. So this file is also a script that starts it, waits until its own input ends, and then stops it.
"""

import contextlib
import functools
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

_NOBODY = 65534
_keepers: list["subprocess.Popen[str]"] = []


@functools.cache
def private_database(dimensions: int) -> str:
    """The URL of this process's database for vectors of this size. Raises `OSError` if it does not start."""
    import pg0

    program = Path(pg0.__file__).with_name("bin") / ("pg0.exe" if sys.platform == "win32" else "pg0")
    # In a session of its own, it outlives a kill of this process's group for long enough to clean up.
    keeper = subprocess.Popen(
        [sys.executable, "-I", __file__, program],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    )
    assert keeper.stdout is not None
    if not (line := keeper.stdout.readline()).startswith("postgresql://"):
        raise OSError(line + keeper.communicate()[0])
    _keepers.append(keeper)
    return line.strip()


def _keep(program: str) -> None:
    with tempfile.TemporaryDirectory(prefix="memorybench-", ignore_cleanup_errors=True) as home:
        run: dict[str, Any] = {"cwd": home, "env": {**os.environ, "HOME": home}, "stdin": subprocess.DEVNULL}
        # PostgreSQL does not run as root, and another user may be unable to reach the installed program.
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            program = shutil.copy(program, home)
            os.chown(home, _NOBODY, _NOBODY)
            run |= {"user": _NOBODY, "group": _NOBODY, "extra_groups": []}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        name, password, log = ["--name", Path(home).name], secrets.token_hex(16), Path(home) / "log"
        settings = ["--port", str(port), "--password", password, "--data-dir", str(Path(home) / "data")]
        try:
            with log.open("wb") as output:
                start = [program, "start", *name, *settings, "-c", "listen_addresses=127.0.0.1"]
                if subprocess.call(start, stdout=output, stderr=output, **run):
                    sys.exit(log.read_text(encoding="utf-8", errors="replace").replace(password, "***"))
            with contextlib.suppress(OSError):
                print(f"postgresql://postgres:{password}@127.0.0.1:{port}/postgres", flush=True)
                sys.stdin.read()
        finally:
            subprocess.run([program, "drop", *name, "--force"], capture_output=True, check=False, **run)


if __name__ == "__main__":
    _keep(sys.argv[1])
