"""Finding which of ConvoMem's 25 GB of files hold a context size, by reading a few bytes of some.

In each folder the cases rise in context size through `batched_000.json`, `batched_001.json` and so on.
"""

import bisect
import contextlib
import math
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Literal

import msgspec

from pytest_memorybench.datasets.base import HUB, Pin
from pytest_memorybench.datasets.download import DownloadError
from pytest_memorybench.support.files import file_lock, write_json
from pytest_memorybench.support.paths import data_dir

BASE = (
    f"{HUB}/datasets/Salesforce/ConvoMem/resolve/e3e9b39115b02346824c70d349350de738f8be41"
    "/core_benchmark/pre_mixed_testcases"
)
FORMAT = 1

_NUMBERS = range(1000)
_SIZE = re.compile(rb'"contextSize"\s*:\s*"?(\d{1,9})\D')
# A case of 300 conversations has a few megabytes, so this many hold a whole one.
_CASE_BYTES = 32_000_000
_End = Literal["first", "last"]


class NotProbed(Exception):
    """The index lacks a file, and the network is not to be asked."""


def needed_files(folders: Sequence[str], sizes: Collection[int], *, probe: bool = True) -> list[Pin]:
    """The files, in folders such as `user_evidence/1_evidence`, that can hold cases of these sizes."""
    try:
        return _SizeIndex(probe=False).files(folders, sizes)
    except NotProbed:
        if not probe:
            raise
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            stack.enter_context(file_lock(_index_file()))
        index = _SizeIndex(probe=True)
        stack.callback(index.save)
        return index.files(folders, sizes)


def _index_file() -> Path:
    """The index is kept beside the data, so that a copy of the data folder works without a network."""
    return data_dir() / "convomem" / "context-sizes.index"


class _StoredIndex(msgspec.Struct):
    format: int
    source: str
    sizes: dict[str, int | None]


class _SizeIndex:
    def __init__(self, probe: bool) -> None:
        self._probe = probe
        # "<file>:first" or "<file>:last", then that case's context size; None where there is no such file.
        self._known: dict[str, int | None] = {}
        with contextlib.suppress(OSError, ValueError):
            stored = msgspec.json.decode(_index_file().read_bytes(), type=_StoredIndex)
            if (stored.format, stored.source) == (FORMAT, BASE):
                self._known = stored.sizes

    def save(self) -> None:
        with contextlib.suppress(OSError):
            write_json(_index_file(), {"format": FORMAT, "source": BASE, "sizes": dict(sorted(self._known.items()))})

    def files(self, folders: Sequence[str], sizes: Collection[int]) -> list[Pin]:
        names = [name for folder in folders for name in sorted({n for s in sizes for n in self._holding(folder, s)})]
        return [Pin(f"convomem/{name}", f"{BASE}/{name}") for name in names]

    def _holding(self, folder: str, size: int) -> list[str]:
        names = [f"{folder}/batched_{number:03d}.json" for number in _NUMBERS]
        if self._size(names[0], "last") == math.inf:
            del self._known[f"{names[0]}:last"]
            raise _failure(names[0], "the server has no such file")
        found = []
        for name in names[bisect.bisect_left(names, float(size), key=lambda name: self._size(name, "last")) :]:
            last = self._size(name, "last")
            if last == math.inf or (last > size and self._size(name, "first") > size):
                break
            found.append(name)
            if last > size:
                break
        return found

    def _size(self, name: str, end: _End) -> float:
        key = f"{name}:{end}"
        if key not in self._known:
            if not self._probe:
                raise NotProbed
            self._known[key] = _ask(name, end)
        size = self._known[key]
        return math.inf if size is None else size


def _ask(name: str, end: _End) -> int | None:
    from pytest_memorybench.datasets.transfer import NotFound, TransferError, piece

    try:
        for length in (4096, 1_000_000, _CASE_BYTES):
            text = piece(f"{BASE}/{name}", f"0-{length - 1}" if end == "first" else f"-{length}").content
            if found := _SIZE.findall(text):
                return int(found[0 if end == "first" else -1])
    except NotFound:
        return None
    except TransferError as error:
        raise _failure(name, str(error)) from None
    raise _failure(name, "it states no contextSize")


def _failure(name: str, cause: str) -> DownloadError:
    return DownloadError(
        f"Could not find out which of ConvoMem's files are needed, at {BASE}/{name}: {cause}. Run the command again, "
        "or get the files in another way, keep their folders, and name the top one with --mb-data."
    )
