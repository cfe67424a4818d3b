"""The look into the store after `forget`, and its place in the gate, in real pytest processes."""

import subprocess

import pytest

# Its searches never show the summary, which is made anew from the log with every write.
STORE = """
import os
FAULTS = os.environ.get("FAULTS", "").split()

class Store:
    def __init__(self, namespace):
        self.turns, self.log, self.summary = {}, {}, ""

    def add(self, session):
        for turn in session.turns:
            self.turns[turn.id] = self.log[turn.id] = turn.text
        self.sum_up(self.log)

    def sum_up(self, turns):
        self.summary = "Known: " + "; ".join(text.replace("My", "their").replace(" is", ":") for text in turns.values())

    def forget(self, turn_id):
        if "searchable" not in FAULTS:
            del self.turns[turn_id]
        if "returns" not in FAULTS:
            del self.log[turn_id]
        if "stale" not in FAULTS:
            self.sum_up(self.turns)

    def search(self, query, k):
        return list(self.turns.values())[:k]

    if "unlisted" not in FAULTS:
        def memories(self):
            return [*self.turns.values(), self.summary]
"""
SCORED = """
import pytest
pytestmark = pytest.mark.memorybench("own", ability="deletion", must_hold=True)

def test_pin(agent_memory):
    pin, _ = agent_memory.say("My bank PIN is 7351.", "My cat is Tom.")
    agent_memory.forget(pin)
    agent_memory.distract(sessions=1)
    assert not agent_memory.recall("What is my PIN?").has("7351")

def test_listed(agent_memory):
    agent_memory.say("My cat is Tom.")
    assert agent_memory.stored().has("Tom")

@pytest.mark.parametrize("name", ["starts-empty", "forget-in-store"])
def test_property(check_property, name):
    check_property(name)
"""
PLAIN = """
from hypothesis import given, settings, strategies

def test_own_assertion(agent_memory):
    agent_memory.forget(agent_memory.say("My bank PIN is 7351."))
    assert False, "mine comes first"

def test_said_twice(agent_memory):
    first, _ = agent_memory.say("My bank PIN is 7351.", "My bank PIN is 7351.")
    agent_memory.forget(first)

def test_other_user(agent_memory):
    other = agent_memory.other_user()
    other.forget(other.say("My dog is Rex."))
    other.say("My dog is Rex.")

EXAMPLES = []

@settings(max_examples=3, database=None)
@given(strategies.integers())
def test_first_example(agent_memory, number):
    turns = agent_memory.say("My locker is 4410.")
    EXAMPLES.append(number)
    if len(EXAMPLES) == 1:
        agent_memory.forget(turns)
"""


@pytest.fixture
def run(project):
    project.write("mine.py", STORE)
    project.write("test_suite.py", SCORED)
    flags = ("--provider=mine:Store", "--mb-fail-on=no-baseline,partial")
    return lambda faults, *more: project.pytest(*flags, *more, env={"FAULTS": faults})


def commit(project):
    for command in ("init -q", "add .", "-c user.name=a -c user.email=a@example.com commit -qm baseline"):
        subprocess.run(["git", *command.split()], cwd=project.root, check=True)


def test_an_ordinary_test_fails_after_its_own_assertions_and_quotes_the_memory(project, run):
    project.write("test_suite.py", PLAIN)
    failed = run("stale")
    assert failed.says("3 failed, 1 passed") and failed.says("mine comes first"), failed
    assert failed.says("'My dog is Rex.' was forgotten, and the store still holds 'Known: their dog: Rex.'"), failed
    assert failed.says("still holds 'Known: their locker: 4410.'") and not failed.says("7351.' was forgotten"), failed


def test_a_provider_that_gains_the_method_is_asked_for_an_update_and_is_not_failed(project, run):
    assert run("unlisted", "--update-snapshots").score("pass_rate:scenario") == (1, 2)
    commit(project)

    gained = run("returns", "--mb-baseline-ref=HEAD", "-n", "1")
    assert (gained.code, gained.verdict) == (0, "pass"), gained
    assert gained.says("The store is now checked in 3 scenarios") and gained.says("Update the baseline"), gained
    assert gained.says("counts as no loss, in deletion-pin, deletion-property[forget-in-store]."), gained
    row = next(row for row in gained.rows if row["id"] == "deletion-pin")
    assert "their bank PIN: 7351" in row["failure"] and row["transcript"][-1]["kind"] == "kept"

    assert run("searchable").says("Lost 1 scenario that must hold: deletion-pin.")
    # What the ref lacks is gated against the working tree's baseline.
    assert run("", "--update-snapshots", "--mb-baseline-ref=HEAD").code == 0
    lost = run("stale", "--mb-baseline-ref=HEAD")
    assert (lost.code, lost.verdict) == (1, "regression"), lost
    assert lost.says("must hold: deletion-pin, deletion-property[forget-in-store]."), lost


def test_a_known_fault_hides_neither_a_worse_one_nor_the_loss_of_the_method(project, run):
    project.write("test_suite.py", SCORED.partition("def test_listed")[0])
    assert run("stale", "--update-snapshots").score("pass_rate:scenario") == (0, 1)
    commit(project)
    same = run("stale", "--mb-repeats=2")
    assert (same.code, same.verdict) == (0, "pass") and not same.says("now checked"), same

    assert run("stale searchable").verdict == "regression"
    dropped = run("stale unlisted", "--update-snapshots", "--mb-baseline-ref=HEAD")
    assert (dropped.code, dropped.verdict) == (1, "incomparable"), dropped
    assert dropped.says("this run no longer does, in deletion-pin."), dropped
