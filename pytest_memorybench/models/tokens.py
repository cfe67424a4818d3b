"""Counting tokens without the model's tokenizer. Each use errs on the side that is safe for it."""

import functools
import re

# Role markers and the like, which a server puts around the messages.
_FRAMING = 32
_LONGEST_KEPT = 50_000
_PIECE = re.compile(r"\w+(?:'\w+)?|[^\w\s]+")
_DENSE = re.compile(r"[^A-Za-z ]")


def likely(text: str) -> int:
    """For an estimate of the cost."""
    return -(-len(text) // 4)


def cautious(text: str) -> int:
    """For fitting a window: three letters to a token, and one for each byte of a digit, sign or other script."""
    dense = "".join(_DENSE.findall(text))
    return (len(text) - len(dense)) // 3 + len(dense.encode("utf-8", "replace")) + _FRAMING


def at_most(text: str) -> int:
    """For a cost limit: no tokenizer makes more than one token of a byte."""
    return len(text.encode("utf-8", "replace")) + _FRAMING


@functools.lru_cache(maxsize=32)  # each reply is checked against it more than once
def at_least(text: str) -> int:
    """Tokenizers split at words and signs first, so there are hardly ever fewer tokens than such pieces."""
    count = (_kept_pieces(part) if len(part) < _LONGEST_KEPT else _pieces(part) for part in text.split("\n\n"))
    return int(0.97 * sum(count))


def _pieces(text: str) -> int:
    return len(_PIECE.findall(text))


# A system's long instructions come with every call, and counting them takes longer than the rest of its handling.
_kept_pieces = functools.lru_cache(maxsize=1024)(_pieces)
