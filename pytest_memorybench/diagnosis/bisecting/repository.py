"""Reading the user's git repository. Nothing here changes it."""

import os
import re
from pathlib import Path

from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.git import GitFailed, GitMissing, quiet_git, run_git
from pytest_memorybench.support.text import one_line

_SHALLOW = " This clone is shallow: get the rest with `git fetch --unshallow`."


def short(commit: str) -> str:
    return commit[:10]


class Repository:
    def __init__(self, inside: Path) -> None:
        # git sets these for a hook or an alias. With them, a checkout in another worktree would write the user's index.
        for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX"):
            os.environ.pop(name, None)
        top = quiet_git(inside, "rev-parse", "--show-toplevel")
        if not top:
            raise UsageError(f"git finds no repository around {inside}. Run this in a checkout of the project.")
        self.top = Path(top).resolve()

    def git(self, *arguments: str) -> str:
        try:
            return os.fsdecode(run_git("--no-optional-locks", *arguments, folder=self.top, timeout=None)).strip("\n")
        except (GitFailed, GitMissing) as error:
            raise UsageError(f"git failed: {one_line(str(error), 500)}") from None

    def find(self, ref: str) -> str | None:
        found = quiet_git(self.top, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        return found if found and re.fullmatch("[0-9a-f]+", found) else None

    def commit(self, ref: str, flag: str) -> str:
        if found := self.find(ref):
            return found
        raise UsageError(f"{flag}: git finds no commit {ref!r}.{self.advice or ' Check the name, or fetch it.'}")

    @property
    def advice(self) -> str:
        """What to do about a missing commit, where the clone is the likely cause."""
        return _SHALLOW if quiet_git(self.top, "rev-parse", "--is-shallow-repository") == "true" else ""

    def fork_point(self, one: str, other: str) -> str | None:
        return quiet_git(self.top, "merge-base", one, other) or None

    def parents(self, commit: str) -> list[str]:
        return self.git("rev-parse", f"{commit}^@").split()

    def count(self, good: str, bad: str) -> int:
        return int(self.git("rev-list", "--count", bad, f"^{good}", "--"))

    def line(self, good: str, bad: str) -> list[str]:
        """From `good` to its descendant `bad`, each a parent of the next: the first parent, where that leads there."""
        rows = self.git("rev-list", "--ancestry-path", "--parents", bad, f"^{good}", "--").splitlines()
        parents = {commit: rest for commit, *rest in map(str.split, rows)}
        line = [bad]
        while line[-1] != good:
            line.append(next(parent for parent in parents[line[-1]] if parent == good or parent in parents))
        return line[::-1]

    def describe(self, commit: str, form: str = "%s") -> str:
        return one_line(self.git("log", "-1", "--no-show-signature", f"--format={form}", commit, "--"), 120)

    def files(self, commit: str) -> list[str]:
        return self.git("ls-tree", "-r", "-z", "--name-only", commit).split("\0")[:-1]

    def uncommitted_files(self) -> list[str]:
        """Those that are new in the checkout, and not ignored."""
        listed = self.git("ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")[:-1]
        return sorted(set(listed).difference(self.files("HEAD")))

    def relative(self, path: Path) -> Path | None:
        """None for a path outside the checkout."""
        return path.resolve().relative_to(self.top) if path.resolve().is_relative_to(self.top) else None
