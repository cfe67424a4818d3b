"""Reading and writing baselines: on disk through syrupy, and as some commit has them."""

import contextlib
import hashlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from pytest_memorybench.gate.stored import MAX_BYTES, Baseline, DamagedBaseline, decode, encode
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.files import replacing, safe_name
from pytest_memorybench.support.git import GitFailed, GitMissing, run_git
from pytest_memorybench.support.paths import cache_dir

_LOCK_SECONDS = 120


def baseline_path(snapshot_dir: Path, dataset: str, provider: str) -> Path:
    return snapshot_dir / safe_name(dataset) / f"{safe_name(provider)}.json"


def read_baseline(path: Path) -> Baseline:
    baseline = find_baseline(path)
    if baseline is None:
        raise UsageError(f"There is no baseline at {path}. Make one with --update-snapshots.")
    return baseline


def find_baseline(path: Path, *, to_update: bool = False) -> Baseline | None:
    """Read a baseline, or return None if there is none. For an update, a blank file counts as none."""
    content = _read(path)
    if content is None or (to_update and not content.strip()):
        return None
    try:
        return decode(content, str(path))
    except DamagedBaseline as error:
        raise UsageError(
            f"{error} Restore one whole version of it from git, or delete it; then run with --update-snapshots."
        ) from None


def write_baseline(path: Path, baseline: Baseline) -> None:
    from syrupy.data import Snapshot, SnapshotCollection
    from syrupy.extensions.single_file import SingleFileSnapshotExtension

    content = encode(baseline)
    # A baseline that would not read back must never replace one that does.
    decode(content, f"meant for {path}")
    try:
        # Before version 7 syrupy writes in place, and from then on it leaves a file that only its owner can read.
        with replacing(path.resolve()) as scratch:
            scratch.touch()
            mode = stat.S_IMODE(scratch.stat().st_mode)
            collection = SnapshotCollection(location=str(scratch))
            collection.add(Snapshot(name=path.stem, data=content))
            SingleFileSnapshotExtension.write_snapshot_collection(snapshot_collection=collection)
            with scratch.open("r+b") as file:
                os.fsync(file.fileno())
            scratch.chmod(mode)
    except OSError as error:
        raise UsageError(f"Cannot write the baseline {path}: {error.strerror}. Check --mb-snapshot-dir.") from None


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other updates of this baseline waiting. The lock is in the cache, so that it is never committed."""
    from filelock import FileLock, Timeout

    name = hashlib.sha256(os.fsencode(os.path.normcase(path.resolve()))).hexdigest()[:32]
    lock_path = cache_dir() / "locks" / f"baseline-{name}.lock"
    with contextlib.ExitStack() as stack:
        try:
            lock_path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(lock_path, timeout=_LOCK_SECONDS))
        except Timeout:
            raise UsageError(f"Another run has been updating {path} for {_LOCK_SECONDS} s. Stop it first.") from None
        except OSError as error:
            raise UsageError(f"Cannot lock {lock_path}: {error.strerror}. Check MEMORYBENCH_CACHE.") from None
        yield


def _read(path: Path) -> bytes | None:
    from syrupy.extensions.single_file import SingleFileSnapshotExtension

    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_BYTES:
            raise UsageError(f"{path} is no baseline: one is a file of at most {MAX_BYTES >> 20} MiB. Move it away.")
        content = SingleFileSnapshotExtension().read_snapshot_data_from_location(
            snapshot_location=str(path), snapshot_name=path.stem, session_id="memorybench"
        )
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UsageError(f"Cannot read the baseline {path}: {error.strerror}. Check --mb-snapshot-dir.") from None
    return content if isinstance(content, bytes) else None


def baseline_at(ref: str, path: Path) -> Baseline | None:
    """Read a baseline from a commit, or return None if it has none. A ref that names no commit is an error."""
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
