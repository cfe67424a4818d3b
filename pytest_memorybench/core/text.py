"""Showing text from a dataset, a provider or a model as nothing but text."""

import re

# Control characters, which a terminal obeys, and those that reverse the direction of writing.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MARKDOWN = re.compile(r"[\\`*\[\]<>|~&#!$]|(?<![^\W_])_|_(?![^\W_])")
# GitHub turns these into links and notifications even when they are escaped.
_AUTOLINK = re.compile(r"(?<=:)(?=//)|(?<=\bwww)(?=\.)|(?<=@)(?=[^\W\d])", re.IGNORECASE)


def one_line(text: str, limit: int | None = None) -> str:
    line = _UNPRINTABLE.sub("?", " ".join((text if limit is None else text[: 4 * limit]).split()))
    return line if limit is None or len(line) <= limit else f"{line[: limit - 3]}..."


def markdown_text(text: str) -> str:
    """Text for a Markdown table's cell, or for the rest of a line."""
    return _AUTOLINK.sub("\u200b", _MARKDOWN.sub(r"\\\g<0>", one_line(text)))
