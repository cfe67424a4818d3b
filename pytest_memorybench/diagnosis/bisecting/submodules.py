"""A commit's submodules, read and checked out from what the user's clone holds. Nothing is fetched."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pytest_memorybench.diagnosis.bisecting.repository import Repository
from pytest_memorybench.support.errors import UsageError


@dataclass(frozen=True)
class Submodule:
    # From the top of the outermost repository.
    path: str
    commit: str
    # A git folder of the user's that holds the commit, if there is one.
    source: Path | None
    files: tuple[str, ...]

    def check_out(self, repository: Repository, top: Path, hooks: Path) -> bool:
        """Make it a repository of its own under `top`, which borrows the source's objects. False if that fails."""
        if self.source is None:
            return False
        folder = top / self.path
        hashes = ["--object-format=sha256"] if len(self.commit) == 64 else []
        try:
            repository.git("init", "--quiet", "--template=", *hashes, str(folder))
            (folder / ".git/objects/info/alternates").write_bytes(os.fsencode(self.source / "objects"))
            if (self.source / "shallow").is_file():
                shutil.copyfile(self.source / "shallow", folder / ".git/shallow")
            repository.git("-C", str(folder), "-c", f"core.hooksPath={hooks}", "checkout", "--quiet", self.commit)
        except UsageError:
            shutil.rmtree(folder, ignore_errors=True)
            return False
        return True


def submodules_of(repository: Repository, commit: str) -> list[Submodule]:
    """Nested ones too, each after the one that holds it."""
    return list(_nested(repository, "", repository.git("ls-tree", "-r", "-z", commit)))


def files_of(repository: Repository, commit: str) -> list[str]:
    """The commit's files, with those of its submodules."""
    return [*repository.files(commit), *(name for each in submodules_of(repository, commit) for name in each.files)]


def _nested(repository: Repository, prefix: str, tree: str) -> Iterator[Submodule]:
    for kind, commit, path in _entries(prefix, tree):
        if kind != "commit":
            continue
        for source in _git_folders(repository, path):
            # With a work tree, since that of a submodule which has been removed is gone.
            there = (f"--git-dir={source}", f"--work-tree={repository.top}")
            try:
                own = repository.git(*there, "ls-tree", "-r", "-z", commit)
            except UsageError:
                continue
            yield Submodule(path, commit, source, tuple(name for _, _, name in _entries(f"{path}/", own)))
            yield from _nested(repository, f"{path}/", own)
            break
        else:
            yield Submodule(path, commit, None, ())


def _entries(prefix: str, tree: str) -> Iterator[tuple[str, str, str]]:
    """The kind, hash and path of each entry that `git ls-tree -z` listed."""
    for entry in tree.split("\0")[:-1]:
        fields, _, name = entry.partition("\t")
        _, kind, hashed = fields.split()
        yield kind, hashed, prefix + name


def _git_folders(repository: Repository, path: str) -> Iterator[Path]:
    """That of the submodule at this path, then all that git keeps, since one may have been moved or removed since."""
    for checkout in (repository.top / path, repository.top):
        if not (checkout / ".git").exists():
            continue
        common = checkout / repository.git("-C", str(checkout), "rev-parse", "--git-common-dir")
        for folder, inside, _ in os.walk(common / "modules" if checkout == repository.top else common):
            if Path(folder, "HEAD").is_file() and "objects" in inside:
                inside[:] = ["modules"]
                yield Path(folder).resolve()
