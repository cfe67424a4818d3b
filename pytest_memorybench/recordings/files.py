"""The file that holds one history's recorded replies.

It is JSON Lines. A reply is appended before the system receives it, so a killed run loses none; a later line takes
the place of an earlier one with the same identity. When the history ends, the file is written again in sorted order.
"""

import codecs
import contextlib
import functools
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

import msgspec
from filelock import FileLock

from pytest_memorybench.recordings.masking import digest
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.files import atomic_open, check_format, safe_name, write_text

FORMAT = 1
UNTIED = "untied.jsonl"
_HEADER = b'{"format":%d}\n' % FORMAT

Action = Literal["list", "read", "add", "replace", "tidy", "delete"]
# Set on a remote worker, which keeps no recording itself: it calls `Shelf.serve` on the controller.
at_controller: Callable[[Action, str, list[bytes]], list[bytes]] | None = None


class Part(msgspec.Struct, frozen=True, omit_defaults=True, tag="part", tag_field="is"):
    """A message or a parameter of some requests, known only by hashes."""

    hash: str
    name: str
    # Two characters for each line of a text.
    lines: str = ""


class TapedReply(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True, dict=True, tag="reply", tag_field="is"):
    # The question that was being searched or answered; empty for the ingest.
    step: str = ""
    # These three are `Masked.key`, `Masked.dates` and `Masked.clock`.
    request: str
    dates: str = ""
    clock: dict[int, str] = {}
    occurrence: int = 0
    # The hashes of its `Part`s, by space.
    parts: str
    # The reply's body, or the events of a stream.
    reply: dict[str, Any] | list[dict[str, Any]]

    @functools.cached_property
    def id(self) -> str:
        return digest([self.step, self.request, self.dates, sorted(self.clock.items()), self.occurrence])


def folder_of(root: Path, dataset: str, provider: str) -> Path:
    return root / safe_name(dataset) / safe_name(provider)


def file_name(history: str, repeat: int) -> str:
    # A history's own name must not read as another's repeat.
    name = safe_name(f"{history}/" if ".repeat-" in history else history)
    return f"{name}.repeat-{repeat}.jsonl" if repeat > 1 else f"{name}.jsonl"


def repeat_of(name: str) -> int:
    found = re.search(r"\.repeat-(\d+)\.jsonl$", name)
    return int(found[1]) if found else 1


def recorded_in(root: Path, folder: Path) -> list[Path]:
    """The recordings in one folder below the root, in order."""
    if at_controller:
        return [folder / name.decode() for name in at_controller("list", folder.relative_to(root).as_posix(), [])]
    return sorted(folder.glob("*.jsonl"))


def content_of(root: Path, path: Path) -> bytes:
    """A recording's bytes, or none if there is no such file."""
    if at_controller:
        return at_controller("read", path.relative_to(root).as_posix(), [])[0]
    try:
        return path.read_bytes().removeprefix(codecs.BOM_UTF8)
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise UsageError(f"Cannot read the recording {path}: {error.strerror}.") from None


class Recording:
    """Other processes may write the same file. The caller keeps its own threads apart."""

    def __init__(self, root: Path, path: Path) -> None:
        self.path = path
        self.parts: dict[str, Part] = {}
        # By `TapedReply.request`, then by `TapedReply.id`.
        self.entries: dict[str, dict[str, TapedReply]] = {}
        self._root = root
        self._lock = FileLock(root / ".lock")
        self._written = False
        self._seen: tuple[int, int, int] | None = None
        self._read()

    def __iter__(self) -> Iterator[TapedReply]:
        return (entry for same in self.entries.values() for entry in same.values())

    def add(self, entry: TapedReply, parts: Iterable[Part], replace: bool) -> TapedReply:
        """Keep the entry, and return it. Unless `replace`, one that another run has just kept is returned instead."""
        if at_controller:
            name, parts = self.path.relative_to(self._root).as_posix(), list(parts)
            (line,) = at_controller("replace" if replace else "add", name, [_line(entry), *map(_line, parts)])
            kept: TapedReply = _record(line)
            self.parts |= {part.hash: part for part in parts}
            self._hold(kept)
            self._written = True
            return kept
        with self._writing():
            if not replace and (first := self.entries.get(entry.request, {}).get(entry.id)):
                return first
            records: list[Part | TapedReply] = [*(part for part in parts if part.hash not in self.parts), entry]
            with self.path.open("ab") as file:
                file.write(b"".join(map(_line, records)))
            for record in records:
                self._hold(record)
            self._seen, self._written = self._state(), True
            return entry

    def take_over(self, other: "Recording") -> None:
        """Keep all of another's replies, in place of any here for the same requests."""
        if other.entries:
            with self._writing():
                for record in (*other.parts.values(), *other):
                    self._hold(record)
                self._rewrite()

    def tidy(self) -> None:
        if self._written and at_controller:
            at_controller("tidy", self.path.relative_to(self._root).as_posix(), [])
        elif self._written:
            with self._writing():
                self._rewrite()
        self._written = False

    def delete(self) -> None:
        if at_controller:
            at_controller("delete", self.path.relative_to(self._root).as_posix(), [])
        else:
            self.keep_only(())
        self._written = False

    def keep_only(self, ids: Collection[str]) -> int:
        """Return how many entries were dropped."""
        with self._writing():
            unused = [entry for entry in self if entry.id not in ids]
            for entry in unused:
                del self.entries[entry.request][entry.id]
            if any(self.entries.values()):
                self._rewrite()
            else:
                self.path.unlink()
        return len(unused)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        """Hold the lock, with the file up to date in memory and fit to be appended to."""
        try:
            if not self._written and not (self._root / ".gitignore").exists():
                write_text(self._root / ".gitignore", "/.gitignore\n/.lock\n.*.tmp\n")
            with self._lock:
                if not (self._written and self._seen == self._state()) and not self._read():
                    self._rewrite()
                yield
        except OSError as error:
            raise UsageError(f"Cannot write the recording {self.path}: {error.strerror}.") from None

    def _state(self) -> tuple[int, int, int] | None:
        with contextlib.suppress(FileNotFoundError):
            found = self.path.stat()
            return found.st_ino, found.st_size, found.st_mtime_ns
        return None

    def _read(self) -> bool:
        """Return whether the file is there and ends in a whole line."""
        self.parts, self.entries = {}, {}
        content = content_of(self._root, self.path)
        lines = [(number, line) for number, line in enumerate(content.split(b"\n"), 1) if line.strip()]
        for number, line in lines:
            try:
                if number == lines[0][0]:
                    check_format(json.loads(line), FORMAT, f"The recording {self.path}")
                else:
                    self._hold(_record(line))
            except (ValueError, RecursionError, msgspec.ValidationError):
                # A writer may have been killed in the middle of its line.
                if number != lines[-1][0] or len(lines) == 1 or content.endswith(b"\n"):
                    raise UsageError(
                        f"Line {number} of the recording {self.path} is damaged, perhaps by a merge. "
                        "Restore the file, or delete it and record again."
                    ) from None
        return bool(lines) and content.endswith(b"\n")

    def _hold(self, record: Part | TapedReply) -> None:
        if isinstance(record, Part):
            self.parts[record.hash] = record
        else:
            self.entries.setdefault(record.request, {})[record.id] = record

    def _rewrite(self) -> None:
        entries = sorted(self, key=lambda entry: (entry.step, entry.request, entry.occurrence, entry.id))
        used = {part for entry in entries for part in entry.parts.split()}
        self.parts = {name: self.parts[name] for name in sorted(used & self.parts.keys())}
        with atomic_open(self.path) as file:
            file.writelines([_HEADER, *map(_line, entries), *map(_line, self.parts.values())])
        self._seen = self._state()


class Shelf:
    """The controller's recordings, as one remote worker reads and writes them."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._open: dict[Path, Recording] = {}

    def serve(self, action: Action, name: str, lines: list[bytes]) -> list[bytes]:
        """`name` is relative to the root. To add a reply, `lines` are its entry and then its parts."""
        path = self._root / name
        if action == "list":
            return [each.name.encode() for each in recorded_in(self._root, path)]
        if action == "read":
            return [content_of(self._root, path)]
        recording = self._open[path] = self._open.get(path) or Recording(self._root, path)
        if action in ("tidy", "delete"):
            getattr(self._open.pop(path), action)()
            return []
        entry, *parts = map(_record, lines)
        return [_line(recording.add(entry, parts, replace=action == "replace"))]

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].tidy()


def _record(line: bytes) -> Any:
    return msgspec.convert(json.loads(line), Part | TapedReply, str_keys=True)


def _line(record: Part | TapedReply) -> bytes:
    # Through `json`, since a model may write half of a surrogate pair, which msgspec refuses.
    text = json.dumps(msgspec.to_builtins(record, str_keys=True), ensure_ascii=False, separators=(",", ":"))
    return text.encode("utf-8", "backslashreplace") + b"\n"
