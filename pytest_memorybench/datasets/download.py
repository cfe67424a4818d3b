"""Pinned files: found in the data folder, or fetched once, checked and put there whole."""

import hashlib
import os
from pathlib import Path

from pytest_memorybench.core.errors import UsageError
from pytest_memorybench.core.paths import data_dir
from pytest_memorybench.datasets import memo
from pytest_memorybench.datasets.about import Pin
from pytest_memorybench.datasets.locking import alone
from pytest_memorybench.datasets.progress import readable_size, report
from pytest_memorybench.datasets.reading import open_bytes

# Smaller files are hashed on every run; a larger one, again only once it has changed.
_ALWAYS_HASHED = 8_000_000


class DownloadError(UsageError):
    """A file is not in the data folder, and could not be put there."""


def cached(pin: Pin) -> Path | None:
    """The pinned file, or a gzipped copy of it, if the data folder has one. Its content is not checked."""
    path = data_dir() / pin.path
    return next((found for found in (path, path.with_name(f"{path.name}.gz")) if found.is_file()), None)


def ensure(pin: Pin) -> Path:
    """The checked file. Nothing is written to the data folder if it is there already."""
    path = cached(pin) or _fetch(pin, data_dir() / pin.path)
    if mismatch := _mismatch(pin, path):
        raise UsageError(
            f"{path} is not the pinned file: {mismatch}. Delete it to download it again, "
            "or name it with --mb-data to use it as it is."
        )
    return path


def unreachable(pin: Pin, cause: str) -> DownloadError:
    return DownloadError(
        f"Could not download {pin.path}: {cause}. Run the command again, or get {pin.url} in another way "
        f"and save it as {data_dir() / pin.path} (MEMORYBENCH_DATA names the data folder)."
    )


def _fetch(pin: Pin, path: Path) -> Path:
    from pytest_memorybench.datasets.transfer import TransferError, transfer

    partial = path.with_name(f"{path.name}.part")
    try:
        with alone(path):
            if found := cached(pin):
                return found
            report(f"Downloading {pin.path}{f' ({readable_size(pin.size)})' if pin.size else ''} to {data_dir()}")
            resumed = partial.exists()
            transfer(pin, partial)
            if resumed and _mismatch(pin, partial):
                # What an earlier run left may be the damaged part.
                partial.unlink()
                transfer(pin, partial)
            _accept(pin, partial, path)
    except TransferError as error:
        raise unreachable(pin, str(error)) from None
    except OSError as error:
        raise unreachable(pin, f"the data folder cannot be written to ({error.strerror or error})") from None
    return path


def _accept(pin: Pin, partial: Path, path: Path) -> None:
    if mismatch := _mismatch(pin, partial):
        rejected = path.with_name(f"{path.name}.rejected")
        os.replace(partial, rejected)
        raise DownloadError(
            f"{pin.url} did not give the pinned file: {mismatch}. Run the command again. If the result is the same, "
            f"a proxy or the publisher changed the file: look at {rejected}, and to use it name it with --mb-data."
        )
    os.replace(partial, path)


def _mismatch(pin: Pin, path: Path) -> str | None:
    if pin.sha256 is None:
        return None
    found = _content_hash(path)
    return None if found == pin.sha256 else f"its SHA-256 is {found}, not {pin.sha256}"


def _content_hash(path: Path) -> str:
    key = ["sha256", memo.stamp(path)] if path.stat().st_size > _ALWAYS_HASHED else None
    if key and isinstance(known := memo.recall(key), str):
        return known
    digest = hashlib.sha256()
    with open_bytes(path) as file:
        while block := file.read(1 << 20):
            digest.update(block)
    if key:
        memo.remember(key, digest.hexdigest())
    return digest.hexdigest()
