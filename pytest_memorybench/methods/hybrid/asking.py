"""What the wording of a question says about the turn that answers it."""

import re
from collections.abc import Collection

from pytest_memorybench.methods.shared.language import words

# Common in questions and rare in answers, so that BM25 would take them for the informative words.
_ASKING = frozenset(
    re.findall(
        r"\w+",
        "what when where which who whom whose why how do does did done has have had having were been being am "
        "would could should can might he she his her him hers them its we you your my me our about from some any",
    )
)
_FOR_A_TIME = re.compile(r"^\W*when\b|\bhow long\b|\b(?:what|which) (?:year|month|week|day|date)\b", re.IGNORECASE)
_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|me)\b")
_SECOND_PERSON = re.compile(r"\byour?\b", re.IGNORECASE)


def keywords(question: str) -> str:
    return " ".join(word for word in words(question) if word.lower() not in _ASKING) or question


def asks_for_a_time(question: str) -> bool:
    return _FOR_A_TIME.search(question) is not None


def is_about_the_asker(question: str) -> bool:
    return bool(_FIRST_PERSON.search(question)) and not _SECOND_PERSON.search(question)


def named(question: str, speakers: Collection[str]) -> set[str]:
    """The speakers that a question names. Case counts ("will" is not Will), unless it has no capitals."""

    def spaced(text: str) -> str:
        joined = " ".join(word.removesuffix("'s") for word in words(text))
        return f" {joined.lower() if question.islower() else joined} "

    asked = spaced(question)
    return {speaker for speaker in speakers if words(speaker) and spaced(speaker) in asked}
