"""Telling the entries of a store that are no prose: data, errors and a program's output."""

import re

from pytest_memorybench.scoring.store.statements import without_stamps

# A label such as "Result:" or a code fence may stand before the data.
_START = r"\W{0,4}?(?:[\w -]{1,30}: ?|```\w*\s*)?"
_QUOTE = r"""\\?["']"""
_DATA, _ERROR = "It is a dictionary or JSON, stored as text.", "It is an error message."
# How each kind of text starts.
_SHAPES = {
    _DATA: (
        rf"{_START}[\[(\s]{{0,9}}\{{\s*(?:{_QUOTE}[^\n]{{0,80}}?{_QUOTE}|\w+)\s*[:=]"
        rf"|{_START}\[\s*(?:{_QUOTE}[^\n]*{_QUOTE}|[-\d.e, ]+,[-\d.e, ]+)\s*[,\]](?:\s*$|\s*{_QUOTE}|\s*[\d.])"
        rf"|{_QUOTE}\w+{_QUOTE}: ?(?:{_QUOTE}|[\[{{\d])"
    ),
    _ERROR: (
        r"\W{0,3}(?:Uncaught |Unhandled )?[\w.]*(?:Error|Exception|Timeout)(?::|\(| code\b| \d{3}\b| in thread)"
        r"|\W{0,3}(?:ERROR|FATAL|CRITICAL|WARNING|WARN)\b|(?:error|fatal|panic):|\[Errno |npm ERR"
        r"|(?:HTTP\S* )?(?:[Ee]rror:? )?[45]\d\d[: -]{1,3}(?i:bad |unauthorized|forbidden|not found|too many|internal"
        r"|service unav|gateway|client error|server error)"
        r"|(?i:an? (?:\w+ )?error (?:has )?occurred|something went wrong|internal server error|segmentation fault"
        r"|rate limit (?:exceeded|reached)|(?:request|connection) (?:timed out|refused|reset|failed)"
        r"|(?:\w+ ){0,2}error:|error (?:while|calling|processing|parsing)"
        r"|(?:failed|unable) to (?:parse|fetch|connect to|extract|load|decode|generate|retrieve)\b)"
    ),
    "It is a program's output.": (
        r"<[\w.]+ (?:object|\S+) at 0x|\[?[A-Z]\w+\(\w+=|(?:content|role)=['\"]|\[object \w+\]"
        r"|\W{0,2}(?i:tool|function)[ _](?i:calls?|results?|outputs?|response|use)\W{0,2}[:=({\]>]"
        r"|\[?\d{4}-\d\d-\d\d[T ][\d:.,Z+]+\]?[ -]+\[?(?:INFO|DEBUG|WARN|WARNING|ERROR)\b|HTTP/\d|\$ \w"
        r"|(?:total \d+\s+)?[d-][rwx-]{9}[ .@]|(?:stdout|stderr|exit code):|(?:diff --git|SELECT [^\n]+ FROM )"
        r"|```(?:(?!```)[\s\S])*(?:```)?\Z|(?:def \w+\(|function \w*\(|import [\w.]+\n|from [\w.]+ import )"
    ),
    "It is markup.": r"<(?:[!?]\w|\|\w+\||/?[A-Za-z][\w:-]*(?:\s[^<>]*=[^<>]*)?/?>(?:\s*<|[\s\S]*>\Z|\Z))",
}
_PATTERNS = {reason: re.compile(shape) for reason, shape in _SHAPES.items()}
_TRACEBACK = re.compile(
    r"Traceback \(most recent call last\)|File \"[^\n\"]+\", line \d|\n\s{1,9}at [\w.$<> ]+\(\S*:\d+\)"
)
_NOTHING = frozenset(["none", "null", "nil", "undefined", "nan", "n/a", "true", "false"])
_BLOB = re.compile(r"(?<![\w+/=-])[A-Za-z0-9+/_-]{60,}")
_FIELD = re.compile(r"""["']\w+["']: ?["'\d\[{]""")


def why_not_prose(text: str) -> str | None:
    """A sentence that says what the text is instead. None for prose, which includes short facts and Markdown."""
    whole, text = text.strip(), without_stamps(text)[0]
    if not any(map(str.isalnum, text)) or text.casefold() in _NOTHING:
        return "It says nothing." if text.isascii() or not text.strip("\u200b\ufeff\ufffd…") else None
    for reason, pattern in _PATTERNS.items():
        if pattern.match(text) or (text != whole and pattern.match(whole)):
            return reason
    # A note may quote an error or some data among much else.
    if (found := _TRACEBACK.search(text)) and found.start() < 80:
        return _ERROR
    if ":" in text and (fields := len(_FIELD.findall(text))) > 1 and 50 * fields > len(text):
        return _DATA
    is_dense = text.count(" ") < len(text) / 12 and "://" not in text
    return "It is encoded data." if is_dense and 2 * sum(map(len, _BLOB.findall(text))) > len(text) else None
