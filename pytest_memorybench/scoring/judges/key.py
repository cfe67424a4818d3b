"""An answer key as the judge `rules` reads it."""

import re
from dataclasses import dataclass
from functools import cached_property

from pytest_memorybench.core.question import Question
from pytest_memorybench.scoring.judges.words import Word, content_words, normalise, sentences, stems

_EXPLANATION = re.compile(r"; |, (?:because|since|as) | because |(?<=[a-z]{3})\. ")


@dataclass(frozen=True)
class Key:
    """Its text and its question are normalised."""

    text: str
    question: str
    # Words that show no knowledge of the answer: the question's, and those of a rival answer.
    given: frozenset[str]
    off_by_one: bool

    @classmethod
    def of(cls, question: Question, text: str, *rivals: str) -> "Key":
        given = stems(content_words(normalise("\n".join((question.text, *rivals)))))
        return cls(normalise(text), normalise(question.text), frozenset(given), question.grading == "temporal")

    @cached_property
    def is_given(self) -> bool:
        """Whether the question holds the whole key, as "Tea or coffee?" does."""
        return all(word.stem in self.given for word in content_words(self.text))

    def telling(self, words: list[Word]) -> list[Word]:
        """Those of the key's words that the question does not give away."""
        return words if self.is_given else [word for word in words if word.stem not in self.given]

    def asks(self, pattern: str) -> bool:
        return re.search(rf"\b(?:{pattern})\b", self.question, re.IGNORECASE) is not None


def sufficient_forms(answer: str) -> list[str]:
    """The key, the key without its explanation or asides, and the alternatives that it allows."""
    forms = [answer, _EXPLANATION.split(answer)[0], *re.findall(r"\(or ([^()]{1,200})\)", answer)]
    for sentence in sentences(answer):
        forms += re.findall(r"^(.{1,200}?) (?:is|are) also (?:acceptable|correct|fine)", sentence)
    return list(dict.fromkeys([answer, *(re.sub(r" \([^()]*\)", "", form) for form in forms)]))
