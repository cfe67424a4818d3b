import pytest

from pytest_memorybench.core.question import Question, ScoringRules
from pytest_memorybench.models import runtime
from pytest_memorybench.runs.examiner import AnswerSettings, Examiner
from tests.fake_openai import FakeOpenAI


def ask(text="Where does Ada live?", answer="Oslo", category="single-hop", **fields):
    return Question("q0", "h0", category, text, answer, **fields)


def examiner(answerer="external", f1=None, **settings):
    return Examiner(AnswerSettings(answerer, **{"similarity": False, **settings}), ScoringRules(f1=f1))


@pytest.fixture
def server():
    with FakeOpenAI() as fake, runtime.using(runtime.Runtime()):
        yield fake
