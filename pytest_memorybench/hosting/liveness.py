"""Which runs of this machine are still going, and which kept their memories on purpose."""

import contextlib
import hashlib
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.files import write_json
from pytest_memorybench.support.paths import cache_dir


@contextlib.contextmanager
def running(run_id: str) -> Iterator[None]:
    """Mark a run as live. The system drops the mark if the process dies."""
    with _held(run_id):
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                _lock_path(run_id).unlink()


@contextlib.contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Keep a second run out of a run's folder."""
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(_held(f"folder-{hashlib.sha256(bytes(folder.resolve())).hexdigest()[:16]}"))
        except Timeout:
            raise UsageError(f"Another run is writing to {folder}. Wait for it, or choose another folder.") from None
        yield


def is_live(run_id: str) -> bool:
    if not _lock_path(run_id).exists():
        return False
    try:
        with _held(run_id):
            return False
    except Timeout:
        return True


def mark_kept(run_id: str) -> None:
    with contextlib.suppress(OSError):
        write_json(_kept_path(run_id), {"format": 1})


def is_kept(run_id: str) -> bool:
    return _kept_path(run_id).exists()


@contextlib.contextmanager
def _held(name: str) -> Iterator[None]:
    lock = FileLock(_lock_path(name), thread_local=False)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise
    except OSError:
        pass  # a read-only cache is no reason to refuse a run
    try:
        yield
    finally:
        lock.release()


def _lock_path(name: str) -> Path:
    return cache_dir() / "live" / f"{name}.lock"


def _kept_path(run_id: str) -> Path:
    return cache_dir() / "kept" / f"{run_id}.json"
