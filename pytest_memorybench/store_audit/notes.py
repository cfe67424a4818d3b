"""Reading Markdown notes: each bullet, paragraph or block of code is one memory."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from pytest_memorybench.datasets.custom.records import clean_text
from pytest_memorybench.store_audit.exported import Export, Exported
from pytest_memorybench.store_audit.fields import by_plain_name, first_of, time_in
from pytest_memorybench.support.decoding import decode
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.grouping import grouped

SUFFIXES = (".md", ".markdown")
MAX_NOTE_BYTES = 64 * 2**20

_FRONT_MATTER = re.compile(r"\s*--- *\n(?=[\w-]+ *:|#|---)((?s:.*?))^(?:---|\.\.\.) *$", re.MULTILINE)
_PROPERTY = re.compile(r"""^([\w-]+) *: *["']?([^"'\n]*)""", re.MULTILINE)
_HEADING = re.compile(r"#{1,6}(?:\s+(.*)|$)")
_BULLET = re.compile(r"(?:[-*+\u2022]|\d{1,3}[.)])(?:\s+|$)(?:\[[ xX]\]\s+)?")
_RULE = re.compile(r"[-*_=][-*_= ]{2,}|<!--.*-->")
_USER_FOLDER = re.compile(r"users?[-_.]\w+|u(ser)?\d+|.+@.+\..+|[\da-f-]{32,36}", re.IGNORECASE)
# A bullet of fewer words, such as "olives", means nothing without its heading.
_SENTENCE_WORDS = 3


def read_notes(root: Path, encoding: str | None, has_logs: Callable[[str], bool]) -> Export:
    """The notes of a folder, in the order of their paths, or of one file."""
    folder, files = (root, sorted(_notes_in(root))) if root.is_dir() else (root.parent, [(root.name,)])
    if not files:
        raise UsageError(f"{root} holds no Markdown notes (.md). Name a folder of them, or the export's file.")
    export, users = Export(has_places=True), _users_of(files, folder.resolve().name, has_logs)
    for parts in files:
        path = folder.joinpath(*parts)
        if path.stat().st_size > MAX_NOTE_BYTES:
            raise UsageError(f"{path} holds more than {MAX_NOTE_BYTES // 2**20} MiB, the limit. Split it.")
        text = re.sub(r"\r\r?\n|\r", "\n", decode(path.read_bytes(), path, encoding)).replace("\ufeff", "")
        front = _FRONT_MATTER.match(text)
        fields = by_plain_name(dict(_PROPERTY.findall(front[1]))) if front else {}
        user, time = first_of(fields, ("userid", "user")) or users.get(parts, ""), time_in(fields)
        body = "\n" * front[0].count("\n") + text[front.end() :] if front else text
        for line, memory in _memories_in(body.rstrip("\x1a\0")):
            export.memories.append(Exported(memory, user, time, clean_text(f"{'/'.join(parts)}:{line}")))
    if len({parts[:-1] for parts in files}) > 1 and not any(memory.user for memory in export.memories):
        export.notes.append(
            "All subfolders were read as one user's. If each is a user's, put them in a folder `users`."
        )
    return export


def _notes_in(root: Path) -> Iterator[tuple[str, ...]]:
    def refuse(error: OSError) -> None:
        raise UsageError(f"{error.filename} cannot be read: {error.strerror}.")

    for folder, subfolders, names in os.walk(root, onerror=refuse):
        # Such as .git, and an editor's .trash.
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        for path in (Path(folder, name) for name in names if not name.startswith(".")):
            if path.suffix.lower() in SUFFIXES and path.is_file():
                yield path.relative_to(root).parts


def _users_of(
    files: Sequence[tuple[str, ...]], root: str, has_logs: Callable[[str], bool]
) -> dict[tuple[str, ...], str]:
    """By path, the user of each note whose place makes that evident."""
    users = {}
    for parts in files:
        if "users" in (folders := [root.lower(), *map(str.lower, parts[:-1])]):
            place = len(folders) - 1 - folders[::-1].index("users")
            users[parts] = parts[place] if place < len(parts) - 1 else Path(parts[-1]).stem
    if users:
        return users
    subfolders = grouped((parts for parts in files if len(parts) > 1), lambda parts: parts[0])
    contents = [{parts[1:] for parts in inside} - {("README.md",), ("index.md",)} for inside in subfolders.values()]
    are_alike = len(contents) > 1 and bool(set.intersection(*contents))
    if are_alike or any(has_logs(name) or _USER_FOLDER.fullmatch(name) for name in subfolders):
        return {parts: name for name, inside in subfolders.items() for parts in inside}
    stems = {parts: Path(parts[-1]).stem for parts in files}
    return stems if any(map(has_logs, stems.values())) else {}


def _memories_in(text: str) -> Iterator[tuple[int, str]]:
    """Each memory, with the number of its first line."""
    heading, fence, start, block = "", "", 0, list[str]()

    def ended() -> Iterator[tuple[int, str]]:
        if memory := clean_text(("\n" if fence else " ").join(block)):
            is_fragment = heading and memory.isascii() and len(memory.split()) < _SENTENCE_WORDS
            yield start, f"{heading}: {memory}" if is_fragment and not fence else memory
        block.clear()

    for number, written in enumerate(text.split("\n"), 1):
        line = written.strip().lstrip("> ")
        if fence and not line.startswith(fence):
            block.append(written)
        elif fence or (line.startswith(("```", "~~~")) and line[:3] not in line.lstrip(line[0])):
            yield from ended()
            fence, start = "" if fence else line[:3], number
        elif len(block) == 1 and set(line) == {"="}:
            heading = clean_text(block.pop())
        elif (title := _HEADING.fullmatch(line)) or not line or _RULE.fullmatch(line):
            yield from ended()
            heading = clean_text(title[1] or "").rstrip("#: ") if title else heading
        elif (bullet := _BULLET.match(line)) or not block:
            yield from ended()
            start = number
            block.append(line[bullet.end() :] if bullet else line)
        else:
            block.append(line)
    yield from ended()
