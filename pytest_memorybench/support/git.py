"""Running git."""

import subprocess
from pathlib import Path


class GitMissing(Exception):
    """git could not be started, or did not finish. The message is the cause alone."""


class GitFailed(Exception):
    """git ended with an error. The message is what it said, which may be nothing."""


def run_git(*arguments: str, folder: Path | None = None, timeout: float | None = 60, given: bytes = b"") -> bytes:
    """What it printed. Its input ends after `given`, so it cannot wait for more."""
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, input=given, capture_output=True, timeout=timeout, check=False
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
