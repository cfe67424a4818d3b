"""Telling a reply that declines from one that answers."""

import re

_DECLINES = re.compile(
    r"\bnot (?:mentioned|specified|stated|known|sure)\b|\bno (?:information|mention|record|idea)\b"
    r"|(?:\bnot|n't) (?:know|say|mention|specify|tell)\b|\bunknown\b"
)


def abstains(reply: str) -> bool:
    return _DECLINES.search(reply.lower()) is not None
