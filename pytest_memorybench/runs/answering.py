"""Checking a run's models before anything is ingested."""

from pytest_memorybench.core.question import ScoringRules
from pytest_memorybench.models.chat import adaptations, chat_model, check_chat_model, is_local
from pytest_memorybench.runs.examiner import Examiner
from pytest_memorybench.runs.settings import Settings

_NOT_MODELS = (None, "provider", "external", "rules")


def checked_examiner(settings: Settings, answerer: str, rules: ScoringRules) -> Examiner:
    for spec in _models(settings, answerer):
        check_chat_model(spec)
    return Examiner(settings.answering(answerer), rules)


def uses_local_model(settings: Settings) -> bool:
    return any(map(is_local, _models(settings, settings.answerer)))


def adapted_requests(settings: Settings) -> list[str]:
    """A sentence for each model that refused our usual parameters."""
    changes = {spec: adaptations(spec) for spec in _models(settings, settings.answerer)}
    return [
        f"Requests to {chat_model(spec).name} were adapted: {', '.join(how)}." for spec, how in changes.items() if how
    ]


def _models(settings: Settings, answerer: str | None) -> list[str]:
    return [str(spec) for spec in (answerer, settings.judge, settings.context_judge) if spec not in _NOT_MODELS]
