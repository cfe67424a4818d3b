"""Running a module in a child process, and reading what it cost from the kernel's accounts. Windows keeps none."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    # Seconds, of the process and its workers together.
    cpu: float
    wall: float
    # Of the largest process, workers included.
    mib: float
    output: str


def pytest(folder: Path, *arguments: str, **environment: str) -> Cost:
    return module(folder, "pytest", "-q", *arguments, **environment)


def module(folder: Path, *arguments: str, **environment: str) -> Cost:
    """Run `python -m`. Raises unless it exits with 0."""
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, "-m", *arguments]
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=inherited | environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read()
    if process.returncode:
        raise SystemExit(f"{' '.join(arguments)} exited with {process.returncode}:\n{output[-3000:]}")
    mib = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(usage.ru_utime + usage.ru_stime, wall, mib, output)


def write_empty_tests(path: Path, count: int) -> None:
    source = f"import pytest\n\n@pytest.mark.parametrize('n', range({count}))\ndef test_empty(n):\n    pass\n"
    path.write_text(source, encoding="utf-8")
