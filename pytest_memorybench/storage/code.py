"""Whether the code under test is what it was when a run began."""

import re
from collections.abc import Mapping

from pytest_memorybench.config.settings import Settings
from pytest_memorybench.hosting.loading import file_digest
from pytest_memorybench.support.git import quiet_git

_DOCUMENTS = re.compile(r"(.*/)?(README|CHANGELOG|CONTRIBUTING|LICENSE)[^/]*|(docs|\.github)/.*")
# A resume runs the tests again in full, and checks the settings on their own. xdist copies pytest to a worker.
_TESTS_AND_SETTINGS = re.compile(r"(.*[/.])?(test_[^/]*|[^/]*_test\.py|pyproject\.toml)|_?pytest([/.].*)?")


def edited_since(commit: str | None, settings: Settings) -> list[str]:
    """The project's tracked files that differ from this commit, apart from documents and what runs write."""
    if commit is None or not commit.isalnum():
        return []
    names = quiet_git(settings.root, "diff", "--name-only", "--no-renames", "--relative", "-z", commit, "--")
    if names is None:
        return ["the git commit"]
    return [name for name in names.split("\0") if name and is_input(name, settings)]


def of_the_system(code: Mapping[str, str]) -> dict[str, str]:
    return {name: digest for name, digest in code.items() if not _TESTS_AND_SETTINGS.fullmatch(name)}


def differing(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """The files, modules and packages that both sides name, with different digests."""
    return sorted(name for name in before.keys() & after.keys() if before[name] != after[name])


def changed_code(
    before: Mapping[str, str], commit: str | None, now: Mapping[str, str], settings: Settings
) -> list[str]:
    """What has changed in the system since a run recorded the digests `before`, at `commit`."""
    root = settings.root
    on_disk = {name: file_digest(root / name) for name in before if (root / name).is_file()}
    edited = of_the_system(dict.fromkeys(edited_since(commit, settings), "")).keys() - before.keys()
    return sorted(name for name in {*differing(before, {**on_disk, **now}), *edited} if is_input(name, settings))


def is_input(name: str, settings: Settings) -> bool:
    """Whether a file of the project is neither a document nor written by runs."""
    folders = (settings.snapshot_dir, settings.recordings, settings.out, settings.resume)
    # A folder that holds the whole project says nothing about a file.
    outputs = [folder for folder in folders if folder and not settings.root.is_relative_to(folder)]
    return not _DOCUMENTS.fullmatch(name) and not any((settings.root / name).is_relative_to(each) for each in outputs)
