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


def quiet_git(folder: Path, *arguments: str) -> str | None:
    """What a command that only reads printed, or None if it failed."""
    try:
        return run_git("--no-optional-locks", *arguments, folder=folder, timeout=10).decode("utf-8", "replace").strip()
    except (GitMissing, GitFailed):
        return None
