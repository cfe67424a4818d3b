"""What every judge provides."""

from dataclasses import dataclass
from typing import Protocol

from pytest_memorybench.core.question import Question


@dataclass(frozen=True)
class Verdict:
    # 0 or 1, but a fraction for a checklist or an ordering.
    score: float
    reason: str

    @property
    def correct(self) -> bool:
        return self.score == 1


class Judge(Protocol):
    @property
    def fingerprint(self) -> dict[str, str | int | None]:
        """All about the judge that must be equal for its verdicts to compare."""

    def judge(self, question: Question, reply: str) -> Verdict:
        """Thread-safe. A judge that reaches no verdict raises; it never guesses."""

    def estimate(self, question: Question, reply: str) -> None:
        """Under `Runtime.estimate`, have the calls of `judge` priced."""


def grading_of(question: Question) -> str:
    """`Question.grading`, or "abstention", which overrides it."""
    if not question.answerable:
        return "abstention"
    if question.grading in ("checklist", "ordering") and not question.checklist:
        return "rubric"
    return question.grading
