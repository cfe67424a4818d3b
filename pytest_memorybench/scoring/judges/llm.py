"""A model as judge."""

import contextlib
import functools
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from pytest_memorybench.core.errors import ModelError
from pytest_memorybench.core.question import Question
from pytest_memorybench.models.base import ChatModel
from pytest_memorybench.models.runtime import Estimated
from pytest_memorybench.scoring.judges.base import Verdict, grading_of
from pytest_memorybench.scoring.judges.ordering import MOST_MATCHED_LINES, listed_events, order_verdict
from pytest_memorybench.scoring.judges.replies import read_event, read_score, read_verdict
from pytest_memorybench.scoring.prompts import RUBRICS, Prompts, date_line, prompts_hash

JUDGE_TOKENS = 256
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class ModelJudge:
    model: ChatModel
    prompts: Prompts
    rubric: str = "strict"
    votes: int = 1

    @property
    def fingerprint(self) -> dict[str, str | int | None]:
        unused = "lenient" if self.rubric == "strict" else "strict"
        used = {"judge", "checklist", "ordering", *RUBRICS} - {unused}
        return {
            "judge": self.model.name,
            "judge_prompts": prompts_hash(self.prompts, used),
            "rubric": self.rubric,
            "votes": self.votes,
        }

    def judge(self, question: Question, reply: str) -> Verdict:
        if not reply.strip():
            return Verdict(0.0, "The reply is empty.")
        prompts = self._prompts(question, reply)
        if grading_of(question) == "ordering":
            read = functools.partial(read_event, events=len(question.checklist))
            matches = [statistics.mode(event for event, _ in self._ballots(prompt, read)) for prompt in prompts]
            unread = len(listed_events(reply)) - len(matches)
            return order_verdict(len(question.checklist), matches + [None] * unread)
        if grading_of(question) == "checklist":
            items = [self._vote(prompt, read_score) for prompt in prompts]
            reasons = (f"{number}. {item.reason}" for number, item in enumerate(items, 1))
            return Verdict(statistics.fmean(item.score for item in items), "\n".join(reasons))
        return self._vote(prompts[0], read_verdict)

    def estimate(self, question: Question, reply: str) -> None:
        for prompt in self._prompts(question, reply):
            for draw in range(self.votes):
                with contextlib.suppress(Estimated):
                    self.model.complete(prompt, max_tokens=JUDGE_TOKENS, draw=draw)

    def _prompts(self, question: Question, reply: str) -> list[str]:
        if grading_of(question) == "ordering":
            events = "\n".join(f"{n}. {' '.join(event.split())}" for n, event in enumerate(question.checklist, 1))
            lines = listed_events(reply)[:MOST_MATCHED_LINES]
            return [self.prompts["ordering"].fill(events=events, line=line) for line in lines]
        if grading_of(question) == "checklist":
            prompt = self.prompts["checklist"]
            return [prompt.fill(item=item, reply=reply, question=question.text) for item in question.checklist]
        filled = self.prompts["judge"].fill(
            question=question.text,
            date=date_line(question.time),
            gold=question.answer or "The conversations do not say.",
            reply=reply,
            rubric=" ".join(self.prompts[name].text for name in self._rubrics(question)),
        )
        return [filled]

    def _rubrics(self, question: Question) -> tuple[str, ...]:
        kind = grading_of(question)
        if kind in ("temporal", "update"):
            return self.rubric, kind
        return (self.rubric if kind == "fact" else kind,)

    def _vote(self, prompt: str, read: Callable[[str], float]) -> Verdict:
        """The median, which for an odd number of yes-or-no votes is the majority."""
        ballots = self._ballots(prompt, read)
        score = statistics.median_low(value for value, _ in ballots)
        reasons = [reason for value, reason in ballots if value == score]
        tally = f" ({len(reasons)} of {self.votes} votes)" if self.votes > 1 else ""
        return Verdict(float(score), reasons[0] + tally)

    def _ballots(self, prompt: str, read: Callable[[str], _Value]) -> list[tuple[_Value, str]]:
        # A verdict on part of a reply would be a guess.
        if not self.model.fits(prompt, max_tokens=JUDGE_TOKENS):
            raise ModelError(f"The reply is too long for the judge {self.model.name}. Use one with a larger window.")
        replies = [
            self.model.complete(prompt, max_tokens=JUDGE_TOKENS, check=read, draw=draw).text
            for draw in range(self.votes)
        ]
        return [(read(text), text.strip()) for text in replies]
