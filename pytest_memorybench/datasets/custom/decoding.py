"""A file's text, in whichever encoding an editor or a spreadsheet saved it."""

import codecs
import re
from pathlib import Path

from pytest_memorybench.datasets.custom.findings import Findings, quoted
from pytest_memorybench.datasets.reading import open_bytes

MAX_BYTES = 64 * 2**20

# UTF-32's little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Office document",
    b"%PDF-": "a PDF",
    b"PAR1": "a Parquet file",
}
# Western text has an accent here and there; other scripts fill whole words with such bytes.
_OTHER_SCRIPT = re.compile(rb"[\x80-\xff]{4}")
_UTF8_CHARACTER = re.compile(rb"[\xc2-\xc5][\x80-\xbf]|\xe2[\x80-\xbf]{2}")


def read_text(path: Path, encoding: str | None, findings: Findings) -> str:
    """With `\\n` for every line ending, and plain spaces for no-break ones."""
    with open_bytes(path) as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise findings.fatal("", f"it holds more than {MAX_BYTES // 2**20} MiB, the limit. Split it by conversation.")
    for start, kind in _NOT_TEXT.items():
        if data.startswith(start):
            raise findings.fatal("", f"it is {kind}. Save it as CSV, JSON or YAML.")
    # Joined files have a byte-order mark at each joint, and DOS tools end a file with Ctrl-Z.
    text = _decoded(data, encoding, findings).replace("\ufeff", "").rstrip("\x1a\0")
    if text.count("\0") * 10 > len(text):
        raise findings.fatal("", "it is not a text file. Save it as CSV, JSON or YAML, in UTF-8.")
    if not text.strip():
        raise findings.fatal("", "it is empty. Check the path.")
    return _unfenced(re.sub(r"\r\r?\n|\r", "\n", text).replace("\0", "").replace("\xa0", " "))


def _unfenced(text: str) -> str:
    """Without the Markdown fence that text pasted from a chat has. The lines keep their numbers."""
    opening = re.match(r"(\s*)```\w* *(?=\n)", text)
    if opening and text.rstrip().endswith("\n```"):
        return opening[1] + text[opening.end() :].rstrip().removesuffix("```")
    return text


def _decoded(data: bytes, chosen: str | None, findings: Findings) -> str:
    declared = next((name for mark, name in _MARKS if data.startswith(mark)), None) or chosen or _unmarked_utf16(data)
    try:
        return data.decode(declared or "utf-8")
    except LookupError:
        raise findings.fatal("", f"there is no encoding {quoted(str(chosen))}. Name one such as cp1251.") from None
    except ValueError as error:
        if declared is None and (western := _as_western(data)) is not None:
            findings.note(
                "", "it is not UTF-8, and was read as Windows-1252. If that is wrong, set the option encoding."
            )
            return western
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        fix = "Save the file as UTF-8, or name its encoding with the option encoding (encoding=cp1251)."
        raise findings.fatal(f"line {line}", f"this is not {(declared or 'utf-8').upper()} text. {fix}") from None


def _unmarked_utf16(data: bytes) -> str | None:
    even, odd = data[0:200:2].count(0), data[1:200:2].count(0)
    if max(even, odd) * 8 <= len(data[:200]):
        return None
    return "utf-16-be" if even > odd else "utf-16-le"


def _as_western(data: bytes) -> str | None:
    """Excel's plain "CSV" on Windows. Not for damaged UTF-8, which this would garble."""
    if _OTHER_SCRIPT.search(data) or _UTF8_CHARACTER.search(data):
        return None
    try:
        return data.decode("cp1252")
    except UnicodeDecodeError:
        return None
