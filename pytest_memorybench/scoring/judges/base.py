"""What every judge provides."""

from dataclasses import dataclass
from typing import Protocol

from pytest_memorybench.core.question import Question


@dataclass(frozen=True)
class Grade:
    """A judge's decision on one reply."""

    # 0 or 1, but a fraction for a checklist or an ordering.
    score: float
    reason: str
    # False where the rules rest on weak signs. `rules+SPEC` then asks the model.
    sure: bool = True

    @property
    def correct(self) -> bool:
        return self.score == 1


class Judge(Protocol):
    @property
    def fingerprint(self) -> dict[str, str | int | None]:
        """The judge's settings that must be equal for two runs' grades to be compared."""

    def judge(self, question: Question, reply: str) -> Grade | None:
        """Grade a reply, or give None for a kind of question that this judge cannot grade.

        Thread-safe. A judge that fails raises; it never guesses.
        """

    def estimate(self, question: Question, reply: str) -> None:
        """Under `Runtime.estimate`, have the calls of `judge` priced."""


def grading_of(question: Question) -> str:
    """How to grade the question: its `grading`, or "abstention" where it has no answer."""
    if not question.answerable:
        return "abstention"
    if question.grading in ("checklist", "ordering") and not question.checklist:
        return "rubric"
    return question.grading
