"""Baselines on disk, read and written through syrupy."""

import contextlib
import hashlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from pytest_memorybench.gate.stored import MAX_BYTES, Baseline, DamagedBaseline, decode, encode
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.files import replacing, safe_name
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
    """None if there is no such file. An update may replace a blank one; any other may hold what the run lacks."""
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
