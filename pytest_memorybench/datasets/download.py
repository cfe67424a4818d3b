"""Pinned files: found in the data folder, or fetched once, checked and put there whole."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_memorybench.datasets.base import Pin
from pytest_memorybench.datasets.history_cache import stamp
from pytest_memorybench.datasets.outline import digest_of
from pytest_memorybench.datasets.progress import readable_size, report
from pytest_memorybench.datasets.reading import open_bytes
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.files import atomic_open, file_lock, sha256_of_stream, write_text
from pytest_memorybench.support.paths import cache_dir, data_dir
from pytest_memorybench.support.wording import count

# Files up to this size are hashed on every run. A larger one is hashed again only once it has changed.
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


def ensure_any(pins: Sequence[Pin]) -> Path:
    """One of several files that hold the same data: one that is in the data folder, else the first that arrives."""
    failures = []
    for pin in sorted(pins, key=lambda pin: cached(pin) is None):
        try:
            return ensure(pin)
        except DownloadError as error:
            failures.append(str(error))
    raise DownloadError("\nAnother source failed too. ".join(failures))


def ensure_start(pin: Pin, length: int) -> tuple[Path, bool]:
    """A file with at least the first `length` bytes of a pinned one that has no hash, and whether that is all of it."""
    from pytest_memorybench.datasets.transfer import piece

    path = data_dir() / pin.path
    start = path.with_name(f"{path.name}.start")
    if not cached(pin) and not (start.exists() and start.stat().st_size >= length):
        with _explained(pin), file_lock(path):
            have = start.read_bytes() if start.exists() else b""
            if not cached(pin) and len(have) < length:
                report(f"Downloading the first {readable_size(length)} of {pin.path} to {data_dir()}")
                more = piece(pin.url, f"{len(have)}-{length - 1}")
                with atomic_open(path if len(have) + len(more.content) >= more.size else start) as file:
                    file.write(have + more.content)
    whole = cached(pin)
    return whole or start, whole is not None


def announce(pins: Sequence[Pin], advice: str) -> None:
    """Say how much is about to be downloaded, asking the server for the size of each missing file."""
    sizes = []
    for pin in [pin for pin in pins if not cached(pin)]:
        from pytest_memorybench.datasets.transfer import piece

        with _explained(pin):
            sizes.append(pin.size or piece(pin.url, "0-0").size)
    if sizes:
        report(f"About to download {count(len(sizes), 'file')}, {readable_size(sum(sizes))} in all. {advice}")


@contextlib.contextmanager
def _explained(pin: Pin) -> Iterator[None]:
    from pytest_memorybench.datasets.transfer import TransferError

    try:
        yield
    except TransferError as error:
        raise _unreachable(pin, str(error)) from None
    except OSError as error:
        raise _unreachable(pin, f"the data folder cannot be written to ({error.strerror or error})") from None


def _unreachable(pin: Pin, cause: str) -> DownloadError:
    return DownloadError(
        f"Could not download {pin.path}: {cause}. Run the command again, or get {pin.url} in another way "
        f"and save it as {data_dir() / pin.path} (MEMORYBENCH_DATA names the data folder)."
    )


def _fetch(pin: Pin, path: Path) -> Path:
    from pytest_memorybench.datasets.transfer import transfer

    partial = path.with_name(f"{path.name}.part")
    with _explained(pin), file_lock(path):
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
    """How the file's unpacked content differs from its pin, if it does."""
    # An empty file under this name says that the check has passed before.
    passed = cache_dir() / "datasets" / "checked" / digest_of([pin.sha256, stamp(path)])[:32]
    if pin.sha256 is None or os.path.exists(passed):  # noqa: PTH110 (Path's raises for a folder that cannot be read)
        return None
    with open_bytes(path) as file:
        if (found := sha256_of_stream(file)) != pin.sha256:
            return f"its SHA-256 is {found}, not {pin.sha256}"
    if path.stat().st_size > _ALWAYS_HASHED:
        with contextlib.suppress(OSError):
            write_text(passed, "")
    return None
