"""Scripts that are written without spaces between words: Chinese, Japanese, Thai, Lao, Khmer and Burmese."""

import re

# For use inside a character class. Hiragana and katakana come without their punctuation.
HAN = "\u3005\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
UNSPACED = HAN + "\u3041-\u309f\u30a1-\u30fa\u30fc-\u30ff\uff66-\uff9f\u0e01-\u0edf\u1000-\u109f\u1780-\u17d3"


def has_unspaced(text: str) -> bool:
    return not text.isascii() and re.search(f"[{UNSPACED}]", text) is not None


def spaced_out(text: str) -> str:
    """The text with a space around each character of such a script, which then counts as a word."""
    return text if text.isascii() else re.sub(f"[{UNSPACED}]", r" \g<0> ", text)
