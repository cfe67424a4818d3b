"""A user's data file as clean text, within stated limits."""

import re
from pathlib import Path

from pytest_memorybench.datasets.custom.findings import Findings
from pytest_memorybench.datasets.reading import most_unpacked, open_bytes, unpacks_too_far
from pytest_memorybench.support.decoding import decode

MAX_BYTES = 64 * 2**20
# Parsing costs memory for each list, object and value, however short. They are counted by these characters.
MOST_OF = {"[{": (2_000_000, "opening brackets"), ",;\t|\n": (10_000_000, "separators and lines")}

_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Office document",
    b"%PDF-": "a PDF",
    b"PAR1": "a Parquet file",
}


def read_text(path: Path, encoding: str | None, findings: Findings) -> str:
    """The file's text, with `\\n` for every line ending, and plain spaces for no-break ones."""
    with open_bytes(path) as file:
        data = file.read(min(MAX_BYTES, most_unpacked(path)) + 1)
    if len(data) > most_unpacked(path):
        raise unpacks_too_far(path)
    if len(data) > MAX_BYTES:
        raise findings.fatal("", f"it holds more than {MAX_BYTES // 2**20} MiB, the limit. Split it by conversation.")
    for start, kind in _NOT_TEXT.items():
        if data.startswith(start):
            raise findings.fatal("", f"it is {kind}. Save it as CSV, JSON or YAML.")
    # Joined files have a byte-order mark at each joint, and DOS tools end a file with Ctrl-Z.
    text = decode(data, path, encoding).replace("\ufeff", "").rstrip("\x1a\0")
    if text.count("\0") * 10 > len(text):
        raise findings.fatal("", "it is not a text file. Save it as CSV, JSON or YAML, in UTF-8.")
    if not text.strip():
        raise findings.fatal("", "it is empty. Check the path.")
    for characters, (most, name) in MOST_OF.items():
        if sum(map(text.count, characters)) > most:
            raise findings.fatal("", f"it holds more than {most:,} {name}, the limit. Split it by conversation.")
    return _unfenced(re.sub(r"\r\r?\n|\r", "\n", text).replace("\0", "").replace("\xa0", " "))


def _unfenced(text: str) -> str:
    """Without the Markdown fence that text pasted from a chat has. The lines keep their numbers."""
    opening = re.match(r"(\s*)```\w* *(?=\n)", text)
    if opening and text.rstrip().endswith("\n```"):
        return opening[1] + text[opening.end() :].rstrip().removesuffix("```")
    return text
