"""A history is walked step by step, by one engine under every entrance."""

import pytest

from pytest_memorybench import Memory, Session, Turn
from pytest_memorybench.config.settings import Settings
from pytest_memorybench.core.steps import Add, Ask, Forget
from pytest_memorybench.datasets import History, Question
from pytest_memorybench.datasets.base import DatasetRequest
from pytest_memorybench.datasets.registry import open_dataset
from pytest_memorybench.engine.workbench import Workbench
from pytest_memorybench.hosting.registry import ProviderSpec
from pytest_memorybench.models.runtime import Runtime

SAID = "I keep the spare key under the blue pot."
SESSIONS = tuple(Session(f"s{n}", None, (Turn(f"t{n}", "Ann", "user", SAID),)) for n in (1, 2, 3))


def question(name, after=None):
    return Question(name, "h", "keys", name, "blue pot", evidence=("t1",), after=after)


@pytest.fixture
def logged(tmp_path):
    """A workbench, a provider that claims turns it was never given, and the log of its calls."""
    calls = []

    class Logging:
        def __init__(self, namespace): ...

        def add(self, session):
            calls.append(session.id)

        def forget(self, turn_id):
            calls.append(f"-{turn_id}")

        def ready(self):
            calls.append("ready")

        def search(self, query, k):
            calls.append(query.text)
            return [SAID, Memory("a guess", ("t3", "s2"))]

    with Workbench(Settings(tmp_path, tmp_path), Runtime()) as bench:
        yield bench, ProviderSpec("logging", "", tmp_path, given=Logging), calls


def test_a_question_asked_midway_neither_sees_nor_is_credited_with_a_later_turn(logged):
    bench, spec, calls = logged
    history = History("h", SESSIONS, (question("last"), question("early", after="s1")))

    last, early = bench.measure(spec, open_dataset(DatasetRequest("smoke")), history)

    assert calls == ["s1", "ready", "early", "s2", "s3", "ready", "last"]
    assert [hit.sources for hit in early.retrieved] == [("t1",), ()]
    assert [hit.sources for hit in last.retrieved] == [("t1", "t2", "t3"), ()]
    assert [hit.claimed for hit in (early.retrieved[1], last.retrieved[1])] == [(), ("t3", "s2")]


def test_a_forgotten_turn_is_waited_for_and_steps_after_the_last_question_are_not_paid_for(logged):
    bench, spec, calls = logged
    steps = [Add(SESSIONS[0]), Ask(question("a")), Forget("t1"), Ask(question("b")), Add(SESSIONS[1])]

    with bench.opened(spec) as provider:
        asked = [[each.id for each in due] for due in provider.walk(steps)]

    assert (asked, calls) == ([["a"], ["b"]], ["s1", "ready", "-t1", "ready"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", 'tool.pytest.ini_options.pythonpath = ["src"]'),
        ("pytest.ini", "[pytest]\npythonpath=src"),
    ],
)
def test_a_command_finds_a_provider_through_pytest_s_pythonpath(project, name, text):
    project.write(name, text)
    project.write("src/inside.py", "from pytest_memorybench.providers.plain import Recent")

    assert project.command("check", "--provider=inside:Recent", "--property=k").code == 0


def test_a_command_advises_the_flag_as_it_takes_it(project):
    run = project.command("check", "--provider=http")

    assert "--option" in run.output and "--mb-" not in run.output, run
