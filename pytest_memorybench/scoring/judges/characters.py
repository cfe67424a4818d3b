"""One spelling for the characters that a model may write in several ways."""

import re
import unicodedata

# Hyphens and minus signs; also a dash that joins the parts of a date, or stands for a minus.
_HYPHEN = re.compile(r"[\u2010-\u2012\u2212]|(?<=\d)[\u2013\u2014](?=\d)|(?<![^\s(])\u2013(?=[$\d])")
_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d\u201e\u300c\u300d", "''" + '"' * 5)


def plain(text: str) -> str:
    """The text with ASCII digits, hyphens and quotes, and without full-width or invisible characters."""
    if text.isascii():
        return text
    text = re.sub(r"[^\x00-\x7f]", lambda found: _plain(found[0]), unicodedata.normalize("NFKC", text))
    return _HYPHEN.sub("-", text).translate(_QUOTES)


def _plain(character: str) -> str:
    if character.isdecimal():
        return str(int(character))
    return "" if unicodedata.category(character) == "Cf" or character in "\u034f\ufe0e\ufe0f" else character
