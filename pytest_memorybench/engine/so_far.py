"""A finished history as it stood when each of its questions was asked."""

from pytest_memorybench.core.question import History, Question
from pytest_memorybench.scoring.tracing import Tracer


class SoFar:
    """Gives the tracer for a question, which must not know a later turn."""

    def __init__(self, history: History) -> None:
        self._sessions = history.sessions
        self._through = {session.id: number for number, session in enumerate(history.sessions, 1)}
        self._tracer, self._held = Tracer(()), 0

    def tracer_for(self, question: Question) -> Tracer:
        wanted = self._through[question.after] if question.after else len(self._sessions)
        if wanted < self._held:
            self._tracer = Tracer(self._sessions[:wanted])
        elif wanted > self._held:
            self._tracer.catch_up(self._sessions[:wanted])
        self._held = wanted
        return self._tracer
