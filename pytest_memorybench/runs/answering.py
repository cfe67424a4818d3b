"""Checking a run's models before anything is ingested."""

from pytest_memorybench.core.question import ScoringRules
from pytest_memorybench.models.chat import check_chat_model, is_local
from pytest_memorybench.runs.examiner import Examiner
from pytest_memorybench.runs.settings import Settings

_NOT_MODELS = (None, "provider", "external", "rules")


def checked_examiner(settings: Settings, answerer: str, rules: ScoringRules) -> Examiner:
    # An estimate calls nothing, so it needs no key.
    for spec in () if settings.estimate else _models(settings, answerer):
        check_chat_model(spec)
    return Examiner(settings.answering(answerer), rules)


def uses_local_model(settings: Settings) -> bool:
    return any(map(is_local, _models(settings, settings.answerer)))


def _models(settings: Settings, answerer: str | None) -> list[str]:
    return [str(spec) for spec in (answerer, settings.judge, settings.context_judge) if spec not in _NOT_MODELS]
