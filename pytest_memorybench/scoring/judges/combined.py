"""The judge `rules+SPEC`: the rules settle what they are sure of, and a model is asked about the rest."""

from dataclasses import dataclass, field, replace

from pytest_memorybench.core.question import Question
from pytest_memorybench.scoring.judges.base import Grade, Judge
from pytest_memorybench.scoring.judges.rules import RulesJudge


@dataclass(frozen=True)
class CombinedJudge:
    model: Judge
    rules: RulesJudge = field(default_factory=RulesJudge)

    @property
    def fingerprint(self) -> dict[str, str | int | None]:
        of_model = self.model.fingerprint
        return {**self.rules.fingerprint, **of_model, "judge": f"rules+{of_model['judge']}"}

    def judge(self, question: Question, reply: str) -> Grade | None:
        """A grade that is not `sure` is the model's."""
        if settled := self._settled(question, reply):
            return settled
        grade = self.model.judge(question, reply)
        return grade and replace(grade, sure=False)

    def estimate(self, question: Question, reply: str) -> None:
        """An answer that is not written yet may need the model, so every answer is priced."""
        self.model.estimate(question, reply)

    def _settled(self, question: Question, reply: str) -> Grade | None:
        grade = self.rules.judge(question, reply)
        return grade if grade and grade.sure else None
