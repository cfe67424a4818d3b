"""Whether the code under test is what it was when a run began."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from pytest_memorybench.hosting.loading import file_digest
from pytest_memorybench.support.git import quiet_git

# Tests run again in full, and the settings are checked on their own. xdist copies pytest to a remote worker's folder.
_NO_PART_OF_THE_SYSTEM = re.compile(
    r"(.*[/.])?(test_[^/]*|[^/]*_test\.py|pyproject\.toml|(README|CHANGELOG|CONTRIBUTING|LICENSE)[^/]*)"
    r"|(docs|\.github)/.*|_?pytest([/.].*)?"
)


def edited_since(commit: str | None, root: Path) -> list[str]:
    """The tracked files under `root` that differ from this commit."""
    if commit is None or not commit.isalnum():
        return []
    names = quiet_git(root, "diff", "--name-only", "--no-renames", "--relative", "-z", commit, "--")
    return ["the git commit"] if names is None else list(filter(None, names.split("\0")))


def of_the_system(code: Mapping[str, str]) -> dict[str, str]:
    return {name: digest for name, digest in code.items() if not _NO_PART_OF_THE_SYSTEM.fullmatch(name)}


def differing(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """Of the files, modules and packages that both name."""
    return sorted(name for name in before.keys() & after.keys() if before[name] != after[name])


def changed_code(
    before: Mapping[str, str], commit: str | None, now: Mapping[str, str], root: Path, outputs: Collection[Path]
) -> list[str]:
    """What has changed since a run recorded `before` at `commit`. Files under `outputs` do not count."""
    on_disk = {name: file_digest(root / name) for name in before if (root / name).is_file()}
    edited = of_the_system(dict.fromkeys(edited_since(commit, root), "")).keys() - before.keys()
    changed = {*differing(before, {**on_disk, **now}), *edited}
    return sorted(name for name in changed if not any((root / name).is_relative_to(folder) for folder in outputs))
