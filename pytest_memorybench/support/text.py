"""Showing text from a dataset, a provider or a model as nothing but text."""

import re
import sys

# Control characters, which a terminal obeys, and those that reverse the direction of writing.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MARKDOWN = re.compile(r"[\\`*\[\]<>|~&#!$]|(?<![^\W_])_|_(?![^\W_])")
# GitHub turns these into links and notifications even when they are escaped.
_AUTOLINK = re.compile(r"(?<=:)(?=//)|(?<=\bwww)(?=\.)|(?<=@)(?=[^\W\d])", re.IGNORECASE)
# A CI runner obeys these where a line of the log starts with one.
_CI_COMMAND = re.compile(
    r":(?=:(?:error|warning|notice|debug|echo|(?:end)?group|(?:add|set|save|stop|remove)-\w+)(?: [^\n]*)?::)"
    r"|#(?=#(?:vso)?\[)",
    re.IGNORECASE,
)


def inert(text: str) -> str:
    """The text with its line breaks, and without anything that a terminal or a CI runner would obey."""
    text = text if text.isascii() and text.isprintable() else _UNPRINTABLE.sub("?", text)
    return _CI_COMMAND.sub(r"\g<0> ", text) if "::" in text or "##" in text else text


def one_line(text: str, limit: int | None = None) -> str:
    line = inert(" ".join((text if limit is None else text[: 4 * limit]).split()))
    return line if limit is None or len(line) <= limit else f"{line[: limit - 3]}..."


def markdown_text(text: str) -> str:
    """Text for a Markdown table's cell, or for the rest of a line."""
    return unlinked(_MARKDOWN.sub(r"\\\g<0>", one_line(text)))


def unlinked(text: str) -> str:
    return _AUTOLINK.sub("\u200b", text)


def encodable(text: str) -> str:
    """Replace each half of a surrogate pair with "?". JSON can hold one, but it cannot be sent, hashed or tokenized."""
    return text.encode("utf-8", "replace").decode("utf-8")


def show_progress(text: str) -> None:
    print(f"memorybench: {one_line(text)}", file=sys.stderr, flush=True)
