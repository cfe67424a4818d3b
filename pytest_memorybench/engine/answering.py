"""Answering and grading a row, and checking the models for that before anything is ingested."""

from collections.abc import Sequence

from pytest_memorybench.config.settings import Settings
from pytest_memorybench.core.errors import RunStopped
from pytest_memorybench.core.question import ScoringRules
from pytest_memorybench.core.types import Memory
from pytest_memorybench.engine.row_builder import fill_answer, fill_verdict
from pytest_memorybench.models.chat import check_chat_model, is_local
from pytest_memorybench.models.runtime import Runtime
from pytest_memorybench.scoring.context import Turns
from pytest_memorybench.scoring.grader import AnswerGrader, AnswerSettings
from pytest_memorybench.scoring.judges import model_of
from pytest_memorybench.storage.rows import FullRow
from pytest_memorybench.support.decoding import encoding_in
from pytest_memorybench.support.errors import describe_exception
from pytest_memorybench.support.secrets import redact

_NOT_MODELS = (None, "provider", "external")


def checked_grader(settings: Settings, answerer: str, rules: ScoringRules, runtime: Runtime) -> AnswerGrader:
    for spec in _models(settings, answerer):
        check_chat_model(spec, runtime)
    chosen = AnswerSettings(
        answerer=answerer,
        judge=settings.judge,
        rubric=settings.rubric,
        votes=settings.votes,
        context=settings.context,
        prompts=settings.prompts,
        encoding=encoding_in(settings.data_option),
        context_judge=settings.context_judge,
        similarity=settings.similarity,
    )
    return AnswerGrader(chosen, rules, runtime)


def answer_and_grade(
    row: FullRow, grader: AnswerGrader, memories: Sequence[Memory] | None, turns: Turns
) -> Exception | None:
    """Give the row an answer, unless it has one, and a verdict. A failure becomes the row's error, and is returned."""
    return write_answer(row, grader, memories or (), turns) or grade_answer(row, grader, memories)


def write_answer(row: FullRow, grader: AnswerGrader, memories: Sequence[Memory], turns: Turns) -> Exception | None:
    try:
        if row.answer is None:
            fill_answer(row, grader, memories, turns)
    except Exception as error:
        return _note_failure(row, "The answerer", error)
    return None


def grade_answer(row: FullRow, grader: AnswerGrader, memories: Sequence[Memory] | None) -> Exception | None:
    try:
        fill_verdict(row, grader, memories)
    except Exception as error:
        return _note_failure(row, "The judge", error)
    row.status, row.error = "ok", None
    return None


def _note_failure(row: FullRow, who: str, error: Exception) -> Exception:
    cause = redact(describe_exception(error))
    row.status, row.error = "error", cause if isinstance(error, RunStopped) else f"{who} failed: {cause}"
    return error


def uses_local_model(settings: Settings) -> bool:
    return any(map(is_local, _models(settings, settings.answerer)))


def _models(settings: Settings, answerer: str | None) -> list[str]:
    return [
        str(spec) for spec in (answerer, model_of(settings.judge), settings.context_judge) if spec not in _NOT_MODELS
    ]
