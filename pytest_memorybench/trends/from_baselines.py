"""A trend's points from the baselines in git's history."""

from collections.abc import Collection
from pathlib import Path, PurePosixPath

from pytest_memorybench.gate.stored import MAX_BYTES, Baseline, decode
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.wording import listed
from pytest_memorybench.trends.points import Commit, Point, Timelines
from pytest_memorybench.trends.repository import Changes, Repository

_History = list[tuple[Commit, Changes]]


def from_baselines(snapshot_dir: Path, since: str | None) -> Timelines:
    """A point for each first-parent commit that changed a baseline. With `since`, from the version at that commit."""
    folder = snapshot_dir.resolve()
    repository = Repository.around(folder)
    head = repository.resolve("HEAD") if repository else None
    if not (repository and head and folder.is_relative_to(repository.root)):
        raise UsageError(f"git finds no history for {snapshot_dir}. Commit the baselines, or name run folders.")
    recent = None if since is None else repository.ids_after(repository.start(since), [head])
    history = _history(repository, folder.relative_to(repository.root).as_posix(), head)
    if recent is not None:
        history = _from_last_versions(history, recent)
    blobs = {blob for _, changes in history for blob in changes.values() if blob}
    lines = _lines(history, {blob: _read(content) for blob, content in repository.contents(blobs, MAX_BYTES)})
    found = Timelines([line for line in lines if any(point.result for point in line)])
    if unread := [line[0].source for line in lines if not any(point.result for point in line)]:
        found.notes.append(f"Left out, since no version is a readable baseline: {listed(unread)}.")
    if repository.shallow:
        found.notes.append("This clone is shallow, so older commits may be missing. Run `git fetch --unshallow`.")
    if not found.lines:
        fix = "Commit one, give its folder with --snapshot-dir, or name run folders."
        raise UsageError(" ".join([f"No commit has a baseline in {snapshot_dir}.", fix, *found.notes]))
    return found


def _history(repository: Repository, folder: str, tip: str) -> _History:
    """The changes to the folder's baselines, and to those of the folder from which they were moved."""
    history = []
    for commit, changes in repository.changes(folder, tip):
        if of_baselines := {path: blob for path, blob in changes.items() if _snapshot_dir_of(path) == folder}:
            history.append((commit, of_baselines))
    if history and (parent := repository.resolve(f"{history[0][0].id}^")):
        first, added = history[0]
        moved = [old for new, old in repository.renames(parent, first.id).items() if new in added]
        if earlier := next(filter(None, map(_snapshot_dir_of, moved)), None):
            added.update(dict.fromkeys(moved))
            return _history(repository, earlier, parent) + history
    return history


def _snapshot_dir_of(path: str) -> str | None:
    """A baseline is at `<snapshot dir>/<dataset>/<provider>.json`."""
    return str(PurePosixPath(path).parent.parent) if "/" in path and path.endswith(".json") else None


def _from_last_versions(history: _History, recent: Collection[str]) -> _History:
    """The recent changes, after the version that each file had before them."""
    last = {path: commit for commit, changes in history if commit.id not in recent for path in changes}
    return [
        (
            commit,
            {path: blob for path, blob in changes.items() if commit.id in recent or (blob and last[path] is commit)},
        )
        for commit, changes in history
    ]


def _read(content: bytes) -> Baseline | str:
    """The baseline, or why it is none."""
    try:
        return decode(content, "here")
    except UsageError as error:
        return str(error)


def _lines(history: _History, read: dict[str, Baseline | str]) -> list[list[Point]]:
    lines: dict[str, list[Point]] = {}
    for commit, changes in history:
        deleted = [path for path, blob in changes.items() if blob is None and path in lines]
        for path, blob in changes.items():
            if blob is None:
                continue
            baseline = read.get(blob, f"The baseline here is missing from git, or over {MAX_BYTES >> 20} MiB.")
            if isinstance(baseline, str):
                lines.setdefault(path, []).append(Point(commit, path, None, notes=(baseline,)))
                continue
            notes: tuple[str, ...] = ()
            if path not in lines and (old := _renamed_from(baseline, {each: lines[each] for each in deleted})):
                deleted.remove(old)
                lines[path], notes = lines.pop(old), (f"Renamed from {old}.",)
            lines.setdefault(path, []).append(Point(commit, path, baseline, notes=notes))
        for path in deleted:
            lines[path].append(Point(commit, path, None, notes=("The baseline was deleted.",)))
    return [lines[path] for path in sorted(lines)]


def _renamed_from(new: Baseline, deleted: dict[str, list[Point]]) -> str | None:
    """The deleted baseline with the same names, or else with the very same scores."""
    last = {path: point.result for path, line in deleted.items() for point in line if point.result}
    named = [path for path, old in last.items() if (old.dataset, old.provider) == (new.dataset, new.provider)]
    return next(iter(named or [path for path, old in last.items() if old.questions == new.questions]), None)
