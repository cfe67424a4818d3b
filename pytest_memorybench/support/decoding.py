"""Turning the bytes of a user's file into text, and another program's text into JSON."""

import codecs
import json
import math
from pathlib import Path
from typing import Any, NamedTuple

from pytest_memorybench.support.errors import UsageError

# UTF-16 and UTF-32 under these names are tried only on a file that starts with their byte-order mark.
_UNICODE = ["utf_8", "utf_16", "utf_32"]
# Left free, the library takes Western text for Windows-1250.
_USUAL = ["utf_16_le", "utf_16_be", "cp1252"]
# The library's own limit on how garbled a reading may look.
_MOST_CHAOS = 0.2


class Decoded(NamedTuple):
    text: str
    encoding: str
    # A sentence for the run to show, if the file was not Unicode.
    warning: str | None


def decode(data: bytes, where: str | Path, encoding: str | None = None) -> Decoded:
    """Read Unicode or Windows-1252; with `encoding`, Unicode or that. `where` names the file in messages."""
    from charset_normalizer import from_bytes

    try:
        allowed = _UNICODE + ([codecs.lookup(encoding).name] if encoding else _USUAL)
    except (LookupError, ValueError):
        raise UsageError(f"{where}: there is no encoding {encoding!r:.60}. Name one such as cp1251.") from None
    matches = from_bytes(data, cp_isolation=allowed, threshold=math.inf, preemptive_behaviour=False)
    # Valid UTF-8 is meant however odd it looks, unless its NULs show it to be UTF-16 without a mark.
    utf_8 = (each for each in matches if "utf_8" in each.could_be_from_charset and b"\0" not in data)
    match = next(utf_8, matches.best())
    if match is None or not (encoding or match.bom or match.encoding == "utf_8" or match.chaos < _MOST_CHAOS):
        expected = encoding.upper() if encoding else "Unicode or Windows-1252"
        fix = "" if encoding else ", or name its encoding with the option encoding (encoding=cp1251)"
        raise UsageError(f"{where} is not {expected} text. Save it as UTF-8{fix}.")
    name = "Windows-1252 (cp1252)" if match.encoding == "cp1252" else match.encoding
    warning = (
        f"{where} is not Unicode, and was read as {name}. "
        "If its letters come out wrong, save it as UTF-8 or set the option encoding (encoding=cp1250)."
    )
    return Decoded(str(match), match.encoding, None if match.encoding.startswith("utf") else warning)


def json_or_raw(text: str) -> Any:
    """The JSON value that another program sent, or else its text as it is."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
