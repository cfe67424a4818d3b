"""Turning the bytes of a user's file into text, and another program's text into JSON."""

import codecs
import contextlib
import io
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from pytest_memorybench.support.errors import UsageError

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def encoding_in(data_options: Mapping[str, Any]) -> str | None:
    """The data option `encoding`, checked: that of the user's files which are not Unicode."""
    if (name := data_options.get("encoding")) is None:
        return None
    try:
        # Unlike codecs.lookup(), this also refuses codecs that are not of text, such as base64.
        "a".encode(str(name))
    except (LookupError, ValueError):
        raise UsageError(
            f"There is no encoding {name!r:.60}. Use one of Python's names, as in --mb-data-option encoding=cp1250."
        ) from None
    return codecs.lookup(str(name)).name


@contextlib.contextmanager
def open_text(file: IO[bytes], where: str | Path, encoding: str | None) -> Iterator[IO[str]]:
    """A file as text, with its own line endings. `where` names it in messages.

    Unicode is always read as such, since one `encoding` serves all the files of a run, and outlives their saving anew.
    """
    start = file.read(64)
    marked = next((name for mark, name in _BYTE_ORDER_MARKS.items() if start.startswith(mark)), None)
    # UTF-16 without its mark can be valid UTF-8, with a NUL beside each letter. One alone is a stray.
    has_nuls = start.rstrip(b"\0").count(0) > 1
    named = encoding if encoding and not marked and (has_nuls or not _is_utf_8(file)) else None
    if has_nuls and not (marked or named):
        raise _not_utf_8(where, "UTF-16 without a byte-order mark, or no text at all", "utf-16-le")
    file.seek(0)
    try:
        yield io.TextIOWrapper(file, marked or named or "utf-8", newline="")
    except UnicodeError:
        if marked:
            cause = f"starts as {marked.removesuffix('-sig').upper()}, but is damaged or goes on in another encoding"
            raise UsageError(f"{where} {cause}. Save it again as UTF-8.") from None
        if named:
            raise UsageError(f"{where} is neither UTF-8 nor {named}. Save it as UTF-8, or name its encoding.") from None
        examples = "cp1252 for Western text (cp1250 is Central European, cp1251 Cyrillic)"
        raise _not_utf_8(where, "in an old code page", examples) from None


def decode(data: bytes, where: str | Path, encoding: str | None) -> str:
    with open_text(io.BytesIO(data), where, encoding) as file:
        return file.read()


def _is_utf_8(file: IO[bytes]) -> bool:
    file.seek(0)
    try:
        for _ in codecs.iterdecode(iter(lambda: file.read(1 << 20), b""), "utf-8"):
            pass
    except UnicodeError:
        return False
    return True


def _not_utf_8(where: str | Path, cause: str, example: str) -> UsageError:
    return UsageError(
        f"{where} is not UTF-8: it may be {cause}. "
        f"Save it as UTF-8, or name its encoding, as in --mb-data-option encoding={example}."
    )


def json_or_raw(text: str) -> Any:
    """The JSON value that another program sent, or else its text as it is."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
