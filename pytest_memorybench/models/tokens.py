"""Counting tokens without the model's tokenizer. Each use errs on the side that is safe for it."""

import re

# Role markers and the like, which a server puts around the messages.
_FRAMING = 32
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


def was_cut(text: str, reported: int | None) -> bool:
    """Whether a server that read `reported` tokens must have dropped some of this prompt."""
    # No window is this small: such a count is a placeholder.
    if reported is None or reported < 256:
        return False
    # Tokenizers split at words and signs first, so there are hardly ever fewer tokens than such pieces.
    pieces = len(_PIECE.findall(text))
    fills_a_usual_window = reported % 1024 in (0, 1023)
    return reported < pieces * (0.97 if fills_a_usual_window else 0.75)
