"""`agent_memory`, in real pytest processes."""

import shutil

import pytest

from pytest_memorybench.support.paths import bundled

STORES = """
import pathlib, time
from pytest_memorybench import Memory

class Newest:
    deterministic = True

    def __init__(self, namespace, blind=False, fault=None):
        self.memories, self.blind, self.fault = [], blind, fault
        self.file = pathlib.Path(f"{namespace}.namespace")
        self.file.touch()

    def add(self, session):
        self.memories[:0] = [Memory(turn.text, (turn.id,), session.time) for turn in session.turns]

    def search(self, query, k):
        if self.fault == "hang":
            time.sleep(600)
        assert not self.fault, "the index is corrupt"
        return [] if self.blind else self.memories

    def delete(self):
        self.file.unlink()

class Async(Newest):
    async def search(self, query, k):
        return Newest.search(self, query, k)

    async def forget(self, turn_id):
        self.memories = [memory for memory in self.memories if turn_id not in memory.sources]
"""
SCENARIOS = """
import asyncio, datetime, pytest
from hypothesis import given, settings, strategies

def test_move(agent_memory):
    (turn,) = agent_memory.say("I live on Elm Street.", on="2025-01-05")
    agent_memory.distract(sessions=2)
    agent_memory.say("I have moved to Oak Avenue.", on=datetime.date(2025, 6, 1), speaker="Ann")
    recalled = agent_memory.recall("Where do I live?")
    assert (turn.speaker, turn.role) == ("User", "user")
    assert (recalled.rank("oak avenue"), recalled.rank(turn), recalled.rank("Pine")) == (1, 10, None)
    assert recalled.ranks("Oak Avenue", above="Elm Street") and recalled.ranks("Elm Street", above="Pine")
    assert not recalled.ranks("Elm Street", above="Oak Avenue") and not recalled.ranks("Pine", above="Birch")
    assert [str(memory.time.date()) for memory in recalled.memories] == ["2025-06-01"] + ["2025-01-05"] * 9
    assert len(agent_memory.recall("Where?", k=3).memories) == 3
    assert not agent_memory.other_user().recall("Where do I live?").memories

def test_forget(agent_memory):
    agent_memory.forget(agent_memory.say("One.", "Two."))
    assert not agent_memory.recall("Which?").memories

def test_in_a_loop(agent_memory):
    async def main():
        agent_memory.say("Hello.")
        assert agent_memory.recall("Hello?").has("hello")
    asyncio.run(main())

class TestProperties:
    @settings(max_examples=5)
    @given(strategies.integers())
    def test_each_example_starts_empty(self, agent_memory, number):
        agent_memory.say(f"The number is {number}.")
        assert len(agent_memory.recall("Which?").memories) == 1

def test_fails(agent_memory):
    agent_memory.say("I live on Elm Street.")
    assert agent_memory.recall("Where do I live?").has("Oak Avenue")
"""
HYPOTHESIS = {"PYTEST_PLUGINS": "_hypothesis_pytestplugin"}


@pytest.fixture(autouse=True)
def _scenarios(project):
    project.write("mine.py", STORES)
    project.write("test_suite.py", SCENARIOS)
    yield
    assert not list(project.root.glob("*.namespace"))


def test_each_scenario_runs_once_for_each_provider_and_a_failure_shows_what_came_back(project, workers):
    run = project.pytest("--provider=mine:Newest,mine:Async", "--junitxml=junit.xml", "-rs", *workers, env=HYPOTHESIS)

    outcomes = project.junit()
    assert len(outcomes) == 10 and run.code == 1 and not run.folder.exists(), run
    assert {name: outcome for name, outcome in outcomes.items() if outcome != "passed"} == {
        "test_fails[mine:Newest]": "failure",
        "test_fails[mine:Async]": "failure",
        "test_forget[mine:Newest]": "skipped",
    }, run
    assert run.says("said on 2025-01-01, User: I live on Elm Street. asked on 2025-01-02: Where do I live? 1. (2025-")
    assert run.says("The provider has no forget(turn_id).")


@pytest.mark.parametrize(("fault", "told"), [("hang", "timed out after 1 s"), ("x", "the index is corrupt")])
def test_a_provider_s_fault_fails_the_test_with_its_cause(project, fault, told):
    run = project.pytest("--provider=mine:Newest", f"--mb-option=fault={fault}", "--mb-timeout=1", "-k", "move")

    assert run.code == 1 and run.says(told) and "Traceback" not in run.output, run


def test_provider_factory_makes_the_memory_on_the_tests_own_thread(project):
    project.write(
        "conftest.py",
        "import mine, pytest, sqlite3\n@pytest.fixture\ndef provider_factory():\n"
        "    database = sqlite3.connect(':memory:')\n"
        "    return lambda namespace: database.execute('select 1') and mine.Newest(namespace)",
    )

    run = project.pytest("-k", "move", "-v")

    assert run.code == 0 and run.says("test_move[custom] PASSED"), run


def test_a_project_s_own_fixture_of_that_name_is_left_alone(project):
    project.write(
        "test_suite.py",
        "import pytest, sys\n@pytest.fixture\ndef agent_memory(): return 7\n"
        "def test_own(agent_memory, request):\n    assert (agent_memory, request.node.name) == (7, 'test_own')\n"
        "    assert 'pytest_memorybench.plugin.worker' not in sys.modules",
    )

    assert project.python("pytest").code == 0


def test_behaviour_scores_each_ability_and_gates_it(project, workers):
    shutil.copytree(bundled("suites") / "behaviour", project.root / "behaviour")
    arguments = ("behaviour", "--provider=mine:Async", *workers)
    first = project.pytest(*arguments, "--update-snapshots")

    # Newest first wins the four updates whose new fact is followed by fewer than ten turns.
    assert (first.code, first.score("pass_rate:scenario", "updates")) == (0, (pytest.approx(4 / 7), 7)), first
    assert first.score("pass_rate:scenario")[1] >= 40
    blind = project.pytest(*arguments, "--mb-option=blind=true", "-rx")
    assert (blind.code, blind.verdict, blind.score("pass_rate:scenario", "updates")[0]) == (1, "regression", 0), blind
    assert blind.says("nothing came back")


def test_behaviour_counts_a_lost_forget_as_misses_and_an_error_as_no_score(project):
    shutil.copytree(bundled("suites") / "behaviour", project.root / "behaviour")
    project.configure("[tool.memorybench]\nprovider = 'mine'\nproviders.mine.use = 'mine:Async'")
    project.pytest("behaviour", "--update-snapshots")
    whole = project.baselines()
    assert project.pytest("behaviour/test_dates.py", "--update-snapshots").code == 0 and project.baselines() == whole

    project.configure("[tool.memorybench]\nprovider = 'mine'\nproviders.mine.use = 'mine:Newest'")
    lost = project.pytest("behaviour/test_deletion.py")
    broken = project.pytest("behaviour/test_dates.py", "--mb-option=fault=x")

    assert (lost.verdict, lost.score("pass_rate:scenario")) == ("regression", (0, 5)), lost
    assert (broken.code, broken.verdict) == (1, "incomplete"), broken
