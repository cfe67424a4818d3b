"""Reading a baseline as some commit has it."""

import os
from pathlib import Path

from pytest_memorybench.gate.stored import MAX_BYTES, Baseline, DamagedBaseline, decode
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.git import GitFailed, GitMissing, run_git


def baseline_at(ref: str, path: Path) -> Baseline | None:
    """None if that commit has no such file. A ref that names no commit is an error, never a missing baseline."""
    if not ref or ref.startswith("-") or not ref.isprintable():
        raise UsageError(f"--mb-baseline-ref takes a branch, tag or commit, such as origin/main, not {ref!r}.")
    # Links are not followed: one in the working tree must not choose which of the commit's files is read.
    path = Path(os.path.normpath(path.absolute()))
    root = next((folder for folder in path.parents if (folder / ".git").exists()), None)
    if root is None:
        raise UsageError(f"--mb-baseline-ref needs the baselines in a git repository, and {path} is in none.")
    unknown = (
        f"--mb-baseline-ref: git finds no commit {ref!r}. Check the name, and fetch it: "
        "a shallow checkout lacks other branches."
    )
    commit = _git(root, unknown, "rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}").decode("ascii").strip()
    if not commit.isalnum():
        raise UsageError(unknown)
    inside = path.relative_to(root).as_posix()
    where = f"{ref}:{inside}"
    unreadable = f"git cannot read the baseline {where}."
    entry = _git(root, unreadable, "ls-tree", "--long", commit, "--", inside).split()
    if not entry:
        return None
    if not entry[0].startswith(b"100") or not entry[3].isdigit() or int(entry[3]) > MAX_BYTES:
        raise UsageError(f"{where} is no baseline: one is a plain file of at most {MAX_BYTES >> 20} MiB.")
    try:
        return decode(_git(root, unreadable, "show", entry[2].decode("ascii")), where)
    except DamagedBaseline as error:
        raise UsageError(f"{error} Mend it there, or give --mb-baseline-ref an earlier commit.") from None


def _git(root: Path, failure: str, *arguments: str) -> bytes:
    try:
        return run_git("--literal-pathspecs", *arguments, folder=root)
    except GitMissing as error:
        raise UsageError(f"--mb-baseline-ref needs a working git on the PATH: {error}.") from None
    except GitFailed as error:
        said = " ".join(str(error).split())
        raise UsageError(f"{failure} git said: {said}" if said else failure) from None
