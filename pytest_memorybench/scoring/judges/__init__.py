"""Judges: each decides whether a reply answers a question."""

from dataclasses import dataclass, field, replace

from pytest_memorybench.core.question import Question
from pytest_memorybench.models.chat import chat_model
from pytest_memorybench.models.runtime import Runtime
from pytest_memorybench.scoring.judges.base import Grade, Judge
from pytest_memorybench.scoring.judges.llm import ModelJudge
from pytest_memorybench.scoring.judges.rules import RulesJudge
from pytest_memorybench.scoring.prompts import Prompts
from pytest_memorybench.support.errors import UsageError, unknown_name

MOST_VOTES = 15


@dataclass(frozen=True)
class CombinedJudge:
    """The judge `rules+SPEC`: the rules settle what they are sure of, and a model is asked about the rest."""

    model: Judge
    rules: RulesJudge = field(default_factory=RulesJudge)

    @property
    def fingerprint(self) -> dict[str, str | int | None]:
        of_model = self.model.fingerprint
        return {**self.rules.fingerprint, **of_model, "judge": f"rules+{of_model['judge']}"}

    def judge(self, question: Question, reply: str) -> Grade | None:
        """A grade that is not `sure` is the model's."""
        if (settled := self.rules.judge(question, reply)) and settled.sure:
            return settled
        grade = self.model.judge(question, reply)
        return grade and replace(grade, sure=False)

    def estimate(self, question: Question, reply: str) -> None:
        """An answer that is not written yet may need the model, so every answer is priced."""
        self.model.estimate(question, reply)


def model_of(judge: str) -> str | None:
    """The spec of the model that a judge asks, if it asks one."""
    return None if judge == "rules" else judge.removeprefix("rules+")


def make_judge(spec: str, rubric: str, votes: int, prompts: Prompts, runtime: Runtime) -> Judge:
    if rubric not in ("strict", "lenient"):
        raise unknown_name("rubric", rubric, ("strict", "lenient"))
    if type(votes) is not int or votes % 2 == 0 or not 1 <= votes <= MOST_VOTES:
        raise UsageError(f"The votes must be an odd number from 1 to {MOST_VOTES}, so that none tie; got {votes!r}.")
    model = model_of(spec)
    if model is None:
        if rubric != "strict" or votes != 1:
            raise UsageError("A rubric and votes are for a model as judge, and the judge is 'rules'. Name a model.")
        return RulesJudge()
    if ":" not in model:
        raise UsageError(f"Unknown judge {spec!r}. Use 'rules', a model such as openai:gpt-6-luna, or rules+MODEL.")
    judge = ModelJudge(chat_model(model, runtime), prompts, rubric, votes)
    return judge if model == spec else CombinedJudge(judge)
