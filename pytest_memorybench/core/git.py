"""Running git."""

import subprocess
from pathlib import Path


class GitMissing(Exception):
    """git could not be started, or did not finish. The message is the cause alone."""


class GitFailed(Exception):
    """git ended with an error. The message is what it said, which may be nothing."""


def run_git(*arguments: str, folder: Path | None = None, timeout: float | None = 60) -> bytes:
    """What it printed. It is given no input, so it cannot wait for any."""
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GitMissing(str(error)) from None
    if done.returncode:
        raise GitFailed(done.stderr.decode("utf-8", "replace").strip())
    return done.stdout
