"""Answering a question from memories, and grading the answer."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pytest_memorybench.core.errors import UsageError, unknown_name
from pytest_memorybench.core.question import Question, ScoringRules
from pytest_memorybench.core.types import Memory
from pytest_memorybench.models import calls, runtime
from pytest_memorybench.models.chat import chat_model
from pytest_memorybench.models.spec import parse_chat
from pytest_memorybench.runs.context import CONTEXT_VERSION, FORMATS, Turns, fit_context
from pytest_memorybench.scoring.answers import METRICS_VERSION, overlap_metrics
from pytest_memorybench.scoring.judges import make_judge
from pytest_memorybench.scoring.judges.abstention import abstains
from pytest_memorybench.scoring.judges.llm import JUDGE_TOKENS
from pytest_memorybench.scoring.judges.replies import read_verdict
from pytest_memorybench.scoring.judges.rules import gives_trap
from pytest_memorybench.scoring.prompts import date_line, load_prompts, prompts_hash
from pytest_memorybench.scoring.similarity import SIMILARITY_MODEL, Similarity

ANSWER_TOKENS = 512
Cause = Literal["not-retrieved", "partly-retrieved", "misanswered", "abstained", "unknown"]
# Stands in for an answer that an estimate does not ask for.
_TYPICAL_ANSWER = "An answer that has not been written yet, and is about as long as a sentence or two of plain text."


@dataclass(frozen=True)
class AnswerSettings:
    # A model spec; with "provider" or "external", `Examiner.answer` is never called.
    answerer: str
    judge: str = "rules"
    rubric: str = "strict"
    votes: int = 1
    context: str = "dated"
    # A folder whose files replace our prompts by name.
    prompts: Path | None = None
    context_judge: str | None = None
    # None is on where the extra is installed.
    similarity: bool | None = None


@dataclass(frozen=True)
class Answered:
    text: str
    # Memories dropped or shortened to fit.
    cut: int
    # None for a cached reply.
    seconds: float | None
    # How many leading memories the model saw.
    shown: int


@dataclass(frozen=True)
class Graded:
    correct: bool
    reason: str
    metrics: dict[str, float]
    # None when correct.
    cause: Cause | None


class Examiner:
    """Cheap to make, and safe to call from many threads."""

    def __init__(self, settings: AnswerSettings, rules: ScoringRules) -> None:
        if settings.context not in FORMATS:
            raise unknown_name("context format", settings.context, FORMATS)
        self._settings = settings
        self._rules = rules
        self._prompts = load_prompts(settings.prompts)
        self._judge = make_judge(settings.judge, settings.rubric, settings.votes, self._prompts)
        self._answerer = None if settings.answerer in ("provider", "external") else chat_model(settings.answerer)
        self._context_judge = None if settings.context_judge is None else chat_model(settings.context_judge)
        self._similarity = Similarity(settings.similarity)

    @property
    def fingerprint(self) -> dict[str, str | int | None]:
        """All that must be equal for answer scores to compare. The window is that of the current `Runtime`."""
        answering: dict[str, str | int | None] = {"answerer": self._settings.answerer}
        if self._answerer is not None:
            answering = {
                "answerer": self._answerer.name,
                "answer_prompt": prompts_hash(self._prompts, ["answer"]),
                "context": self._settings.context,
                "context_rules": CONTEXT_VERSION,
                "window": calls.terms(parse_chat(self._settings.answerer)).context_window,
            }
        return {**answering, **self._judge.fingerprint, "answer_metrics": METRICS_VERSION}

    @property
    def details(self) -> dict[str, str | None]:
        """For the manifest: what is behind the side metrics, on which no verdict depends."""
        return {
            "context_judge": self._context_judge.name if self._context_judge else None,
            "context_judge_prompt": prompts_hash(self._prompts, ["context"]) if self._context_judge else None,
            "similarity": SIMILARITY_MODEL if self._similarity.on else None,
        }

    @property
    def warnings(self) -> list[str]:
        return [self._similarity.failure] if self._similarity.failure else []

    def answer(self, question: Question, memories: Sequence[Memory], turns: Turns) -> Answered:
        model = self._answerer
        if model is None:
            raise UsageError(f"The answerer {self._settings.answerer!r} is not a model, so it cannot be asked here.")

        def prompt(context: str) -> str:
            # The question has one line, so that it cannot end itself and write on.
            asked = " ".join(question.text.split())
            return self._prompts["answer"].fill(context=context, question=asked, date=date_line(question.time))

        context = fit_context(
            self._settings.context, memories, turns, lambda text: model.fits(prompt(text), max_tokens=ANSWER_TOKENS)
        )
        reply = model.complete(prompt(context.text), max_tokens=ANSWER_TOKENS)
        return Answered(reply.text.strip(), context.cut, None if reply.cached else reply.seconds, context.shown)

    def grade(
        self, question: Question, text: str, memories: Sequence[Memory] | None, evidence_share: float | None
    ) -> Graded:
        verdict = self._judge.judge(question, text)
        # Where the judge's verdict tells whether the reply declined, it outranks the rules.
        abstained = not verdict.correct and abstains(text, question.text) if question.answerable else verdict.correct
        metrics = {
            "accuracy": verdict.score,
            **overlap_metrics(question, text, self._rules),
            "answered": float(bool(text.strip()) and not abstained),
            "abstained": float(abstained),
            "answer_words": float(len(text.split())),
        }
        if question.traps:
            metrics["trap_given"] = float(not verdict.correct and gives_trap(question, text))
        if "token_f1" in metrics and (cosine := self._similarity.between(text, question.answer or "")) is not None:
            metrics["similarity"] = cosine
        if memories is not None:
            metrics["had_context"] = float(_any_text(memories))
            metrics.update(self._judge_context(question, memories))
        cause = None if verdict.correct else _cause(question, metrics, evidence_share)
        return Graded(verdict.correct, verdict.reason, metrics, cause)

    def estimate(self, question: Question, memories: Sequence[Memory], turns: Turns) -> None:
        """Under `Runtime.estimate`, have the calls of `answer` and `grade` priced, each in its own phase."""
        text = "\n".join(question.checklist) or _TYPICAL_ANSWER
        if self._answerer is not None:
            with runtime.charging(runtime.account()._replace(phase="answer")), contextlib.suppress(runtime.Estimated):
                text = self.answer(question, memories, turns).text
        with runtime.charging(runtime.account()._replace(phase="judge")), contextlib.suppress(runtime.Estimated):
            self._judge.estimate(question, text)
            self._judge_context(question, memories)

    def _judge_context(self, question: Question, memories: Sequence[Memory]) -> dict[str, float]:
        model = self._context_judge
        gold = question.answer or "\n".join(question.checklist)
        if model is None or not question.answerable or not gold:
            return {}
        if not _any_text(memories):
            return {"context_holds_answer": 0.0, "context_judge_cut": 0.0}

        def prompt(context: str) -> str:
            date = date_line(question.time)
            return self._prompts["context"].fill(context=context, question=question.text, date=date, gold=gold)

        context = fit_context("dated", memories, {}, lambda text: model.fits(prompt(text), max_tokens=JUDGE_TOKENS))
        reply = model.complete(prompt(context.text), max_tokens=JUDGE_TOKENS, check=read_verdict)
        return {"context_holds_answer": float(read_verdict(reply.text)), "context_judge_cut": float(context.cut > 0)}


def _any_text(memories: Sequence[Memory]) -> bool:
    return any(memory.text.strip() for memory in memories)


def _cause(question: Question, metrics: dict[str, float], evidence_share: float | None) -> Cause:
    """The earliest step that failed: to abstain without the evidence is a failure of retrieval."""
    if not question.answerable:
        return "misanswered"
    share = metrics.get("context_holds_answer") if evidence_share is None else evidence_share
    if share == 0 or (share is None and metrics.get("had_context") == 0):
        return "not-retrieved"
    if share is not None and share < 1:
        return "partly-retrieved"
    if metrics["abstained"]:
        return "abstained"
    return "unknown" if share is None else "misanswered"
