"""A history as the steps that a provider goes through, in order."""

from collections import defaultdict
from dataclasses import dataclass

from pytest_memorybench.core.question import History, Question
from pytest_memorybench.core.types import Session


@dataclass(frozen=True)
class Add:
    session: Session


@dataclass(frozen=True)
class Ask:
    question: Question


@dataclass(frozen=True)
class Forget:
    turn_id: str


Step = Add | Ask | Forget


def steps_of(history: History) -> list[Step]:
    """Each session, followed by the questions that are asked after it. All other questions come at the end."""
    midway: dict[str | None, list[Step]] = defaultdict(list)
    for question in history.questions:
        midway[question.after].append(Ask(question))
    steps: list[Step] = []
    for session in history.sessions:
        steps += [Add(session), *midway[session.id]]
    return steps + midway[None]
