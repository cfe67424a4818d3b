"""The answerer and the judge of a scenario, which spend from the run's budget."""

import hashlib
from collections.abc import Mapping, Sequence

from pytest_memorybench.config.settings import Settings
from pytest_memorybench.core.question import Question, ScoringRules
from pytest_memorybench.core.scored import ANSWERED_BY, JUDGED_BY, LACKS_MODEL
from pytest_memorybench.core.types import Memory, Query
from pytest_memorybench.engine.answering import checked_grader
from pytest_memorybench.engine.events import Unit
from pytest_memorybench.engine.live_provider import LiveProvider
from pytest_memorybench.engine.row_builder import context_of
from pytest_memorybench.models.chat import check_chat_model
from pytest_memorybench.models.runtime import Account, Runtime, charging
from pytest_memorybench.scenarios.recalled import CannotTell
from pytest_memorybench.scenarios.reply import Satisfied
from pytest_memorybench.scoring.hits import locate
from pytest_memorybench.scoring.judges import make_judge, model_of
from pytest_memorybench.scoring.prompts import load_prompts
from pytest_memorybench.scoring.tracing import Tracer
from pytest_memorybench.support.credentials import masked
from pytest_memorybench.support.decoding import encoding_in
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.secrets import redact


class ScenarioModels:
    """The models of one test. Its `tags` tell a baseline which of them its outcome rests on."""

    def __init__(self, settings: Settings, runtime: Runtime, unit: Unit, k: int, tags: set[str]) -> None:
        self.tags = tags
        self._settings, self._runtime, self._unit, self._k = settings, runtime, unit, k

    def answer(self, provider: LiveProvider, query: Query) -> tuple[str, Sequence[Memory] | None]:
        """The answer for a provider without `chat`, and the memories that the answerer saw, if that is known."""
        answerer, can = self._settings.answerer, provider.handle.abilities
        if answerer is None:
            self.tags.add(LACKS_MODEL)
            own = ", or --mb-answerer=provider for its answer()" if can.answer else ""
            raise CannotTell(f"The provider has no chat(), so ask() needs an answerer. Pass --mb-answerer=MODEL{own}.")
        if answerer == "provider":
            self.tags.add(ANSWERED_BY + answerer)
            provider.wait_until_searchable()
            with provider.doing("answer", "answering"):
                return provider.handle.answer(query), None
        grader = checked_grader(self._settings, answerer, ScoringRules(), self._runtime)
        self.tags.add(_tag(ANSWERED_BY, "answerer", grader.answerer_fingerprint))
        found = provider.context(query) if can.context else provider.search(query, self._k)[: self._k]
        question, tracer = Question("", "", "", query.text, time=query.time), Tracer(provider.sessions)
        memories, turns = context_of([locate(question, memory, tracer) for memory in found], tracer)
        with charging(Account(*self._unit.result_key, "answer")):
            answered = grader.answer(question, memories, turns)
        return answered.text, found[: answered.shown]

    def judge(self, message: str, reply: str, criterion: str) -> Satisfied:
        settings = self._settings
        if not isinstance(criterion, str) or not criterion.strip():
            raise UsageError('satisfies() takes a criterion: satisfies("It recommends nothing with nuts.").')
        if (model := model_of(settings.judge)) is None:
            self.tags.add(LACKS_MODEL)
            raise CannotTell("satisfies() needs a model as judge. Pass --mb-judge=MODEL.")
        check_chat_model(model, self._runtime)
        prompts = load_prompts(settings.prompts, None, encoding_in(settings.data_option))
        judge = make_judge(model, settings.rubric, settings.votes, prompts, self._runtime)
        self.tags.add(_tag(JUDGED_BY, "judge", judge.fingerprint))
        question = Question("", "", "", message, grading="checklist", checklist=(criterion,))
        with charging(Account(*self._unit.result_key, "judge")):
            grade = judge.judge(question, redact(reply))
        assert grade is not None
        return Satisfied(grade.correct, masked(grade.reason.removeprefix("1. ")))


def _tag(prefix: str, name: str, fingerprint: Mapping[str, object]) -> str:
    digest = hashlib.sha256(repr(sorted(fingerprint.items())).encode()).hexdigest()[:8]
    return f"{prefix}{fingerprint[name]} ({digest})"
