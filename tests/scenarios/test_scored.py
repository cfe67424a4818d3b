"""Scored scenarios under the gate, in real pytest processes."""

import subprocess

import pytest

# It does not declare `deterministic`.
STORE = """
from pytest_memorybench import Memory

class Store:
    def __init__(self, namespace):
        self.memories = []

    def add(self, session):
        self.memories += [Memory(turn.text) for turn in session.turns if not any(w in turn.text for w in DROPS)]

    def search(self, query, k):
        return self.memories
"""
HELD = """
import pytest
pytestmark = pytest.mark.memorybench("own", ability="keeping", must_hold=True)

def test_cat(agent_memory):
    agent_memory.say("My cat is Tom.")
    assert agent_memory.recall("Who is my cat?").has("Tom")

def test_never_worked(agent_memory):
    assert agent_memory.recall("Who is my dog?").has("Rex")
"""


def dropping(project, *words):
    project.write("mine.py", f"DROPS = {words!r}\n{STORE}")


@pytest.fixture(autouse=True)
def _store(project):
    dropping(project)
    project.configure("[tool.memorybench]\nprovider = 'mine:Store'")


def test_must_hold_binds_through_the_committed_baseline(project):
    project.write("test_suite.py", HELD)
    assert project.pytest("--update-snapshots").code == 0
    for command in ("init -q", "add .", "-c user.name=a -c user.email=a@example.com commit -qm first"):
        subprocess.run(["git", *command.split()], cwd=project.root, check=True)

    project.write("test_suite.py", HELD.replace(", must_hold=True", ""))
    dropping(project, "Tom")
    run = project.pytest("--update-snapshots", "--mb-baseline-ref=HEAD")

    assert (run.code, run.verdict) == (1, "regression"), run
    assert run.says("Lost 1 scenario that must hold: keeping-cat.") and run.says("takes must_hold from"), run
    accepted = project.pytest("--mb-baseline-ref=HEAD", "--mb-accept-drop")
    assert accepted.code == 0, accepted


def test_a_misspelt_must_hold_is_refused(project):
    project.write("test_suite.py", HELD.replace("must_hold", "must_hld"))

    run = project.pytest()

    assert run.code == 4 and run.says("must_hld") and run.says("must_hold"), run
