"""Rules of thumb about English, in place of a parser."""

import re

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
_WORD = re.compile(r"[^\W_]+(?:['’-][^\W_]+)*")


def sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE_END.split(text) if sentence.strip()]


def words(text: str) -> list[str]:
    return _WORD.findall(text.replace("’", "'"))


def only_asks(text: str) -> bool:
    found = sentences(text)
    return bool(found) and all(sentence.endswith("?") for sentence in found)
