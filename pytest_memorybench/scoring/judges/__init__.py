"""Judges: each decides whether a reply answers a question."""

from pytest_memorybench.core.errors import UsageError, unknown_name
from pytest_memorybench.models.chat import chat_model
from pytest_memorybench.scoring.judges.base import Judge
from pytest_memorybench.scoring.judges.llm import ModelJudge
from pytest_memorybench.scoring.judges.rules import RulesJudge
from pytest_memorybench.scoring.prompts import Prompts

MOST_VOTES = 15


def make_judge(spec: str, rubric: str, votes: int, prompts: Prompts) -> Judge:
    if rubric not in ("strict", "lenient"):
        raise unknown_name("rubric", rubric, ("strict", "lenient"))
    if type(votes) is not int or votes % 2 == 0 or not 1 <= votes <= MOST_VOTES:
        raise UsageError(f"The votes must be an odd number from 1 to {MOST_VOTES}, so that none tie; got {votes!r}.")
    if spec == "rules":
        if rubric != "strict" or votes != 1:
            raise UsageError("A rubric and votes are for a model as judge, and the judge is 'rules'. Name a model.")
        return RulesJudge()
    if ":" not in spec:
        raise UsageError(f"Unknown judge {spec!r}. Use 'rules', or a model such as openai:gpt-4o-mini.")
    return ModelJudge(chat_model(spec), prompts, rubric, votes)
