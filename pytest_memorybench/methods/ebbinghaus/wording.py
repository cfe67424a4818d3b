"""What the method reads from a text's wording: its category, its stance, its names and its time window."""

import re

from pytest_memorybench.methods.shared.language import sentences, words
from pytest_memorybench.support.dates import MONTHS, WEEKDAYS

_SUBJECT = re.compile(r"\b(?:i|we|you|he|she|it|they|my|our|this|that|is|are|was|were|has|have|had)\b", re.IGNORECASE)
_STANCE = re.compile(
    r"(?P<negation>(?:\bnot|n['’]t|\bnever|\bno longer) (?:\w+ )??)?\b(?:"
    r"(?P<liking>lik(?:e|es|ed)|lov(?:e|es|ed)|us(?:e|es|ed)|prefer(?:s|red)?|enjoy(?:s|ed)?)"
    r"|hat(?:e|es|ed)|dislik(?:e|es|ed)|avoid(?:s|ed)?|stop(?:s|ped)?|quits?)\b",
    re.IGNORECASE,
)
_CLAUSE_MARK = re.compile(r"[,;:()\[\]\"“”]")
_NO_NAMES = frozenset(
    word.lower() for word in (*MONTHS, *WEEKDAYS, "I", "I'm", "I've", "I'll", "I'd", "The", "A", "An")
)
# The first that matches wins.
_WINDOW_DAYS = {
    r"yesterday|today|last night": 1,
    r"(?:last|this|past) week": 7,
    r"recently|lately": 14,
    r"(?:last|this|past) month": 30,
    r"(?:last|this|past) quarter": 90,
}


def category(text: str) -> str:
    """A statement about someone or something is a fact. A bare order or fragment is an assumption."""
    return "fact" if _SUBJECT.search(text) or names(text) else "assumption"


def opposed(one: str, other: str) -> bool:
    return _stance(one) * _stance(other) < 0


def names(text: str) -> list[tuple[str, ...]]:
    """Runs of capitalised words, lower-cased. A single one that opens a sentence may be any word, and is left out."""
    found: list[list[str]] = []
    for sentence in sentences(text):
        for place, clause in enumerate(_CLAUSE_MARK.split(sentence)):
            runs: list[list[str]] = [[]]
            for word in words(clause):
                if word[0].isupper() and word.lower() not in _NO_NAMES:
                    runs[-1].append(word.lower().removesuffix("'s"))
                else:
                    runs.append([])
            found += runs[1:] if place == 0 and len(runs[0]) == 1 else runs
    return list(dict.fromkeys(tuple(run) for run in found if run))


def window_days(question: str) -> int | None:
    return next((days for phrase, days in _WINDOW_DAYS.items() if re.search(rf"(?i)\b(?:{phrase})\b", question)), None)


def _stance(text: str) -> int:
    """Above 0 for liking, below 0 for disliking."""
    return sum(1 if bool(found["liking"]) != bool(found["negation"]) else -1 for found in _STANCE.finditer(text))
