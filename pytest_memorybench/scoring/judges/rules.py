"""The judge `rules`: deterministic, offline and free."""

from pytest_memorybench.core.question import Question
from pytest_memorybench.scoring.answers import tokens
from pytest_memorybench.scoring.judges.abstention import abstains
from pytest_memorybench.scoring.judges.base import Verdict

RULES_VERSION = 1


class RulesJudge:
    @property
    def fingerprint(self) -> dict[str, str | int | None]:
        return {"judge": "rules", "judge_rules": RULES_VERSION}

    def judge(self, question: Question, reply: str) -> Verdict:
        if not question.answerable:
            return Verdict(float(abstains(reply)), "The right reply is to abstain.")
        return Verdict(float(_holds(question.answer or "", reply)), "By the share of the key's words in the reply.")

    def estimate(self, question: Question, reply: str) -> None:
        """It costs nothing."""


def gives_trap(question: Question, reply: str) -> bool:
    return any(_holds(trap, reply) for trap in question.traps)


def _holds(key: str, reply: str) -> bool:
    wanted = set(tokens(key))
    return 2 * len(wanted & set(tokens(reply))) > len(wanted)
