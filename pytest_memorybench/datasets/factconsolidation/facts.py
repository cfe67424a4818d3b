"""Deriving a single-hop question's evidence, which the dataset does not give, from the patterns of its sentences."""

import re
from collections.abc import Sequence
from typing import NamedTuple

# What a sentence says before its value. Two patterns are misspelt in the data.
_RELATIONS = [
    re.compile(pattern)
    for pattern in (
        r"The (?:author|capital|chairperson|chief executive officer|director|head coach|official language"
        r"|original language|origianl broadcaster) of (.+) is",
        r"The headquarters of (.+) is located in the city of",
        r"The type of music that (.+) plays is",
        r"The univeristy where (.+) was educated is",
        r"The company that produced (.+) is",
        r"The name of the current head of state in (.+) is",
        r"The name of the current head of the (.+) government is",
        r"(.+) (?:is a citizen of|is affiliated with the religion of|is associated with the sport of|is employed by"
        r"|is famous for|is located in the continent of|is married to|plays the position of|speaks the language of"
        r"|was (?:created|developed|founded|performed) by|was created in the country of|was written in the language of"
        r"|(?:was born|was founded|died|worked) in the city of|works in the field of)",
        r"(.+)'s child is",
        r"The (.+) is",
    )
]


class NumberedFact(NamedTuple):
    number: int
    sentence: str
    # Known once the sentence has been matched with a question.
    value: str = ""

    @property
    def turn_id(self) -> str:
        return f"f{self.number}"


class FactIndex:
    def __init__(self, facts: Sequence[NumberedFact]) -> None:
        self._facts = facts

    def answering(self, question: str, answer: str) -> tuple[NumberedFact | None, list[NumberedFact]]:
        """The fact that answers the question, and those that give its subject and relation another value.

        It is the fact whose value is the answer and whose subject is in the question. Among several, the longest
        subject wins, then the relation that shares the most words with the question, then the newest.
        """
        ending, asked = f" {answer}.", question.casefold()
        candidates = []
        for fact in self._facts:
            if fact.sentence.endswith(ending):
                start = fact.sentence.removesuffix(ending)
                subject = next((found[1] for pattern in _RELATIONS if (found := pattern.fullmatch(start))), None)
                if subject and subject.casefold() in asked:
                    candidates.append((len(subject), len(_stems(start) & _stems(asked)), fact, f"{start} "))
        if not candidates:
            return None, []
        _, _, gold, start = max(candidates)
        rivals = [fact for fact in self._facts if fact.sentence.startswith(start) and fact.sentence != gold.sentence]
        return gold, [fact._replace(value=fact.sentence.removeprefix(start).removesuffix(".")) for fact in rivals]


def _stems(text: str) -> set[str]:
    return {word[:4] for word in re.findall(r"\w{4,}", text.casefold())}
