"""Answering a question from memories, and grading the answer."""

import contextlib
import importlib.util
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pytest_memorybench.core.errors import MissingExtra
from pytest_memorybench.core.question import Question, ScoringRules
from pytest_memorybench.core.types import Memory
from pytest_memorybench.models.base import Embedder
from pytest_memorybench.models.chat import chat_model
from pytest_memorybench.models.embedding import embedder
from pytest_memorybench.models.runtime import Estimated, Runtime, account, charging
from pytest_memorybench.models.window import refitting
from pytest_memorybench.scoring.answers import METRICS_VERSION, overlap_metrics
from pytest_memorybench.scoring.code_checks import MOST_CODE_CHARS
from pytest_memorybench.scoring.context import CONTEXT_VERSION, FORMATS, Turns, fit_context
from pytest_memorybench.scoring.judges import make_judge, model_of
from pytest_memorybench.scoring.judges.abstention import abstains
from pytest_memorybench.scoring.judges.base import Grade, grading_of
from pytest_memorybench.scoring.judges.llm import JUDGE_TOKENS, written_key
from pytest_memorybench.scoring.judges.replies import read_verdict, reply_schema
from pytest_memorybench.scoring.judges.rules import NEEDS_A_MODEL, RulesJudge, gives_trap, readable
from pytest_memorybench.scoring.official import grade_reply, judged_parts, official_metrics
from pytest_memorybench.scoring.prompts import (
    answer_prompt,
    answering_hash,
    date_line,
    load_prompts,
    prompted_categories,
    prompts_hash,
)
from pytest_memorybench.support.errors import UsageError, unknown_name
from pytest_memorybench.support.secrets import redact

ANSWER_TOKENS = 512
# Code that is cut short does not parse, and would fail every check.
CODE_TOKENS = 2_048
Cause = Literal["not-retrieved", "partly-retrieved", "misanswered", "abstained", "unknown"]
# Below this token F1, an answer shares next to nothing with its key.
_LEAST_F1 = 0.25
_UNSCORED = "Unscored: only a model can judge a preference, a rubric or a checklist."
_UNREAD = "Unscored: the rules read English, and the reply or its key is in another language."
# Stands in for an answer that an estimate does not ask for.
_TYPICAL_ANSWER = "An answer that has not been written yet, and is about as long as a sentence or two of plain text."
SIMILARITY_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
# The model reads 256 tokens, so the rest would only cost time.
_MOST_CHARS = 2_000


@dataclass(frozen=True)
class AnswerSettings:
    # A model spec; with "provider" or "external", `AnswerGrader.answer` is never called.
    answerer: str
    judge: str = "rules"
    rubric: str = "strict"
    votes: int = 1
    context: str = "dated"
    # A folder whose files replace our prompts by name, and the encoding of those that are not Unicode.
    prompts: Path | None = None
    encoding: str | None = None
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
    # None where the answer is unscored.
    correct: bool | None
    reason: str
    metrics: dict[str, float]
    # None unless it is wrong.
    cause: Cause | None


class AnswerGrader:
    """Cheap to make, and safe to call from many threads."""

    def __init__(self, settings: AnswerSettings, rules: ScoringRules, runtime: Runtime) -> None:
        if settings.context not in FORMATS:
            raise unknown_name("context format", settings.context, FORMATS)
        self._settings = settings
        self._rules = rules
        self._prompts = load_prompts(settings.prompts, rules.answer_prompt, settings.encoding)
        self._judge = make_judge(settings.judge, settings.rubric, settings.votes, self._prompts, runtime)
        by_model = settings.answerer not in ("provider", "external")
        self._answerer = chat_model(settings.answerer, runtime) if by_model else None
        self.answers_by_model = by_model
        self._context_judge = None if settings.context_judge is None else chat_model(settings.context_judge, runtime)
        self._similarity = Similarity(settings.similarity, runtime)
        self.grades_by_model = bool(model_of(settings.judge) or settings.context_judge)

    @property
    def fingerprint(self) -> dict[str, str | int | None]:
        """All that must be equal for answer scores to compare."""
        return {**self.answerer_fingerprint, **self._judge.fingerprint, "answer_metrics": METRICS_VERSION}

    @property
    def answerer_fingerprint(self) -> dict[str, str | int | None]:
        answering: dict[str, str | int | None] = {"answerer": self._settings.answerer}
        if self._answerer is not None:
            answering = {
                "answerer": self._answerer.name,
                "answer_prompt": answering_hash(self._prompts, self._settings.context == "speakers"),
                "context": self._settings.context,
                "context_rules": CONTEXT_VERSION,
                "window": self._answerer.backend.meter.terms.context_window,
                **({"answerer_settings": self._answerer.reply_settings} if self._answerer.reply_settings else {}),
            }
        return answering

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

    def unused_prompts(self, categories: Iterable[str]) -> list[str]:
        """The files of answer prompts whose category is not among these."""
        known = {category.lower() for category in categories}
        return [f"answer.{name}.txt" for name in prompted_categories(self._prompts) if name not in known]

    def answer(self, question: Question, memories: Sequence[Memory], turns: Turns) -> Answered:
        return refitting(lambda window: self._answer(question, memories, turns, window))

    def answer_without_memory(self, question: Question) -> str | None:
        """What the provider `none` would get, for a question whose score says little without that."""
        return self.answer(question, (), {}).text if question.grading == "letter" else None

    def _answer(self, question: Question, memories: Sequence[Memory], turns: Turns, window: int | None) -> Answered:
        model = self._answerer
        if model is None:
            raise UsageError(f"The answerer {self._settings.answerer!r} is not a model, so it cannot be asked here.")

        # The question and each option have one line, so that none can end itself and write on.
        asked = "\n".join(" ".join(line.split()) for line in (question.text, *question.choices))
        most = CODE_TOKENS if question.grading == "code" else ANSWER_TOKENS
        values = {"question": asked, "date": date_line(question.time)}
        templates = answer_prompt(self._prompts, question.category), self._prompts.get("system")

        def prompts(context: str) -> list[str]:
            return [template.fill(context=context, **values) if template else "" for template in templates]

        def fits(context: str) -> bool:
            prompt, system = prompts(context)
            return model.fits(prompt, system=system, max_tokens=most, window=window)

        context = fit_context(self._settings.context, memories, turns, fits, self._prompts["speaker"])
        prompt, system = prompts(context.text)
        reply = model.complete(prompt, system=system, max_tokens=most)
        return Answered(reply.text.strip(), context.cut, None if reply.cached else reply.seconds, context.shown)

    def grade(
        self, question: Question, text: str, memories: Sequence[Memory] | None, evidence_share: float | None
    ) -> Graded:
        grade = grade_reply(self._judge, question, text)
        correct = grade is not None and grade.correct
        # Where the judge's verdict tells whether the reply declined, it outranks the rules.
        abstained = not correct and _declines(question, text, grade) if question.answerable else correct
        metrics = {
            **({"accuracy": grade.score} if grade else {}),
            **overlap_metrics(question, text, self._rules),
            "answered": float(bool(text.strip()) and not abstained),
            "abstained": float(abstained),
            "answer_words": float(len(text.split())),
        }
        if question.traps:
            metrics["trap_given"] = float(not correct and gives_trap(question, text))
        metrics.update(official_metrics(question, text, grade))
        if "token_f1" in metrics:
            cosines = [self._similarity.between(text, key or "") for key in (question.answer, *question.accept)]
            metrics.update({} if None in cosines else {"similarity": max(cosine or 0.0 for cosine in cosines)})
        if memories is not None:
            metrics["had_context"] = float(_any_text(memories))
            metrics.update(self._judge_context(question, memories))
        metrics.update(self._about_the_judge(question, text, grade, metrics.get("token_f1")))
        if grade is None and grading_of(question) in NEEDS_A_MODEL:
            return Graded(None, _UNSCORED, metrics, None)
        if grade is None:
            unknown = ("answered", "abstained", "trap_given")
            return Graded(None, _UNREAD, {name: value for name, value in metrics.items() if name not in unknown}, None)
        return Graded(correct, grade.reason, metrics, None if correct else _cause(question, metrics, evidence_share))

    def _about_the_judge(
        self, question: Question, text: str, grade: Grade | None, f1: float | None
    ) -> dict[str, float]:
        model = model_of(self._settings.judge)
        if model is None or grade is None:
            return {"unscored": float(grade is None)}
        metrics = {}
        # A right reply in another language matches no key, and is no sign of a lenient judge.
        if f1 is not None and readable(question, text) is not None:
            metrics["unmatched"] = float(_is_unmatched(question, text, f1))
        return metrics if model == self._settings.judge else {**metrics, "judged_by_model": float(not grade.sure)}

    def estimate(self, question: Question, memories: Sequence[Memory], turns: Turns) -> None:
        """Under `Runtime.estimate`, have the calls of `answer` and `grade` priced, each in its own phase."""
        text = "\n".join(question.checklist) or _TYPICAL_ANSWER
        if self._answerer is not None:
            with charging(account()._replace(phase="answer")), contextlib.suppress(Estimated):
                text = self.answer(question, memories, turns).text
            if memories:
                with charging(account()._replace(phase="answer")), contextlib.suppress(Estimated):
                    self.answer_without_memory(question)
        with charging(account()._replace(phase="judge")), contextlib.suppress(Estimated):
            for part in judged_parts(question):
                self._judge.estimate(part, text)
            self._judge_context(question, memories)

    def _judge_context(self, question: Question, memories: Sequence[Memory]) -> dict[str, float]:
        return refitting(lambda window: self._context_verdict(question, memories, window))

    def _context_verdict(self, question: Question, memories: Sequence[Memory], window: int | None) -> dict[str, float]:
        model = self._context_judge
        gold = written_key(question) or "\n".join(question.checklist)
        if model is None or not question.answerable or not gold:
            return {}
        if not _any_text(memories):
            return {"context_holds_answer": 0.0, "context_judge_cut": 0.0}

        def prompt(context: str) -> str:
            date = date_line(question.time)
            return self._prompts["context"].fill(context=context, question=question.text, date=date, gold=gold)

        context = fit_context(
            "dated", memories, {}, lambda text: model.fits(prompt(text), max_tokens=JUDGE_TOKENS, window=window)
        )
        schema = reply_schema("verdict", ("YES", "NO")) if self._prompts["context"].is_ours else None
        reply = model.complete(prompt(context.text), max_tokens=JUDGE_TOKENS, check=read_verdict, schema=schema)
        return {"context_holds_answer": float(read_verdict(reply.text)), "context_judge_cut": float(context.cut > 0)}


def _declines(question: Question, reply: str, grade: Grade | None) -> bool:
    """Code is an answer, whatever its comments and error messages say."""
    is_code = question.grading == "code" and (len(reply) > MOST_CODE_CHARS or "```" in reply or (grade and grade.score))
    return not is_code and abstains(reply, question.text)


def _is_unmatched(question: Question, reply: str, token_f1: float) -> bool:
    """Whether neither F1 nor the rules find the key in a reply."""
    return token_f1 < _LEAST_F1 and not ((grade := RulesJudge().judge(question, reply)) and grade.correct)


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


class Similarity:
    """Embedding similarity of an answer and its key: a side metric that never fails a run."""

    def __init__(self, wanted: bool | None, runtime: Runtime) -> None:
        installed = importlib.util.find_spec("sentence_transformers") is not None
        if wanted and not installed:
            raise UsageError(str(MissingExtra("Embedding similarity", "dense")))
        self.on = installed and wanted is not False
        # Why it was switched off during the run.
        self.failure: str | None = None
        self._embedder: Embedder | None = None
        self._runtime = runtime
        self._lock = threading.Lock()

    def between(self, reply: str, gold: str) -> float | None:
        """The cosine, or None where it cannot be had."""
        with self._lock:
            if not self.on:
                return None
            try:
                self._embedder = self._embedder or embedder(SIMILARITY_MODEL, self._runtime)
                said, wanted = self._embedder.embed([reply[:_MOST_CHARS], gold[:_MOST_CHARS]])
            except Exception as error:
                self.on = False
                self.failure = redact(f"Embedding similarity is left out: {error}")
                return None
        # Rounded, since the last digits differ between machines.
        return round(float(said @ wanted), 4)
