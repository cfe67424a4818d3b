"""What a CI job was asked to do, and what git says of the change under test."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.git import GitFailed, GitMissing, run_git


@dataclass(frozen=True)
class CodeChange:
    """The pull request under test. A push has no base."""

    base: str | None = None
    labels: Sequence[str] = ()
    fork: bool = False


@dataclass(frozen=True)
class GateJob:
    """The inputs of one use of the action."""

    out: Path
    suites: Sequence[str]
    arguments: Sequence[str]
    snapshot_dir: Path
    # The baselines under `snapshot_dir` that this job must gate.
    patterns: Sequence[str]
    shards: Path | None
    before: Path | None
    # The commit that a pull request is to be merged into. None for a push.
    base: str | None
    label: str
    labelled: bool
    fork: bool
    # The folder of committed recordings, and the one that is restored from a cache in its place.
    recordings: Path | None
    recordings_cache: Path | None
    # The value for --mb-record, or "" to choose it by the event.
    record: str

    @property
    def run_folder(self) -> Path:
        return self.out / "run"


def git(*arguments: str) -> str:
    try:
        return run_git(*arguments, timeout=None).decode("utf-8", "replace")
    except GitMissing as error:
        raise UsageError(f"Gating a pull request needs git on the PATH: {error}.") from None
    except GitFailed as error:
        raise UsageError(f"git {arguments[0]} failed: {error}") from None


def check_base(base: str) -> None:
    try:
        git("rev-parse", "--verify", "--end-of-options", f"{base}^{{commit}}")
    except UsageError as error:
        raise UsageError(
            f"The checkout lacks the base commit {base}. Fetch it: fetch-depth 2 is enough for GitHub's merge commit, "
            f"and 0 for any other. ({error})"
        ) from None


def files_at(commit: str, path: Path) -> list[str]:
    """The commit's files at or under this path, relative to the current folder."""
    return git("--literal-pathspecs", "ls-tree", "-r", "-z", "--name-only", commit, "--", str(path)).split("\0")[:-1]
