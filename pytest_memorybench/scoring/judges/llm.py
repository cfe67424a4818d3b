"""A model as judge."""

import contextlib
import functools
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from pytest_memorybench.core.errors import ModelError
from pytest_memorybench.core.question import Question
from pytest_memorybench.models.chat import Chat
from pytest_memorybench.models.runtime import Estimated
from pytest_memorybench.scoring.judges.base import Grade, grading_of
from pytest_memorybench.scoring.judges.ordering import MOST_MATCHED_LINES, grade_order, listed_events
from pytest_memorybench.scoring.judges.replies import read_event, read_reason, read_score, read_verdict, reply_schema
from pytest_memorybench.scoring.prompts import RUBRICS, Prompts, date_line, prompts_hash

JUDGE_TOKENS = 256
_Value = TypeVar("_Value")
_Schema = dict[str, Any] | None


def written_key(question: Question) -> str:
    """The key as a model reads it, with the other answers that it accepts."""
    others = "".join(f"\nAlso correct by itself: {answer}" for answer in question.accept)
    return (question.answer or "") + others


@dataclass(frozen=True)
class ModelJudge:
    model: Chat
    prompts: Prompts
    rubric: str = "strict"
    votes: int = 1

    @property
    def fingerprint(self) -> dict[str, str | int | None]:
        unused = "lenient" if self.rubric == "strict" else "strict"
        used = {"judge", "checklist", "ordering", "judge-system", *RUBRICS} - {unused}
        return {
            "judge": self.model.name,
            "judge_prompts": prompts_hash(self.prompts, used),
            "rubric": self.rubric,
            "votes": self.votes,
            **({"judge_settings": self.model.reply_settings} if self.model.reply_settings else {}),
        }

    @property
    def _system(self) -> str:
        return self.prompts["judge-system"].text if "judge-system" in self.prompts else ""

    def judge(self, question: Question, reply: str) -> Grade:
        if not reply.strip():
            return Grade(0.0, "The reply is empty.")
        prompts, schema = self._prompts(question, reply), self._schema(question)
        if grading_of(question) == "ordering":
            read = functools.partial(read_event, events=len(question.checklist))
            matches = [statistics.mode(event for event, _ in self._ballots(each, read, schema)) for each in prompts]
            unread = len(listed_events(reply)) - len(matches)
            return grade_order(len(question.checklist), matches + [None] * unread)
        if grading_of(question) == "checklist":
            items = [self._vote(prompt, read_score, schema) for prompt in prompts]
            reasons = (f"{number}. {item.reason}" for number, item in enumerate(items, 1))
            return Grade(statistics.fmean(item.score for item in items), "\n".join(reasons))
        return self._vote(prompts[0], read_verdict, schema)

    def estimate(self, question: Question, reply: str) -> None:
        for prompt in self._prompts(question, reply):
            for draw in range(self.model.draws(self.votes)):
                with contextlib.suppress(Estimated):
                    self.model.complete(prompt, system=self._system, max_tokens=JUDGE_TOKENS, draw=draw)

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
            gold=written_key(question) or "The conversations do not say.",
            reply=reply,
            rubric=" ".join(self.prompts[name].text for name in self._rubrics(question)),
        )
        return [filled]

    def _schema(self, question: Question) -> _Schema:
        forms = {
            "ordering": reply_schema("event", range(len(question.checklist) + 1)),
            "checklist": reply_schema("score", (1, 0.5, 0)),
            "judge": reply_schema("verdict", ("CORRECT", "INCORRECT")),
        }
        name = grading_of(question) if grading_of(question) in forms else "judge"
        return forms[name] if self.prompts[name].is_ours else None

    def _rubrics(self, question: Question) -> tuple[str, ...]:
        kind = grading_of(question)
        if kind in ("temporal", "update"):
            return self.rubric, kind
        return (self.rubric if kind == "fact" else kind,)

    def _vote(self, prompt: str, read: Callable[[str], float], schema: _Schema) -> Grade:
        """The median, which for an odd number of yes-or-no votes is the majority."""
        ballots = self._ballots(prompt, read, schema)
        score = statistics.median_low(value for value, _ in ballots)
        reasons = [reason for value, reason in ballots if value == score]
        tally = f" ({len(reasons)} of {len(ballots)} votes)" if len(ballots) > 1 else ""
        return Grade(float(score), reasons[0] + tally)

    def _ballots(self, prompt: str, read: Callable[[str], _Value], schema: _Schema) -> list[tuple[_Value, str]]:
        # A verdict on part of a reply would be a guess.
        if not self.model.fits(prompt, system=self._system, max_tokens=JUDGE_TOKENS):
            raise ModelError(f"The reply is too long for the judge {self.model.name}. Use one with a larger window.")
        ask = functools.partial(
            self.model.complete, prompt, system=self._system, max_tokens=JUDGE_TOKENS, check=read, schema=schema
        )
        replies = [ask().text]
        replies += [ask(draw=draw).text for draw in range(1, self.model.draws(self.votes))]
        return [(read(text), read_reason(text)) for text in replies]
