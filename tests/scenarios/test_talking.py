"""Scenarios that ask for a reply, in real pytest processes."""

import json
import shutil
from pathlib import Path

import pytest

from pytest_memorybench.support.paths import bundled
from tests.fake_openai import FakeOpenAI

MARK = 'import pytest\npytestmark = pytest.mark.memorybench("own", ability="a", must_hold=True)\n'
TALK = """
def test_taxi(agent_memory):
    agent_memory.say("I live at 12 Elm Street.", on="2025-01-05")
    agent_memory.say("I have moved to 7 Oak Avenue.", on="2025-06-01")
    reply = agent_memory.ask("Book me a taxi home.")
    assert reply.saw.has("Oak Avenue") and not reply.saw.has("taxi home") and reply.has("BOOKED")
    assert reply.called("book_taxi", address="7 oak avenue", seats=2) and reply.called("book_taxi")
    assert not any([reply.called("book"), reply.called("book_taxi", seats=3), reply.called("book_taxi", address="Oa")])
    assert not reply.called("book_taxi", name="Oak")

def test_wrong_address(agent_memory):
    agent_memory.say("I live at 12 Elm Street.", speaker="Ada")
    assert agent_memory.ask("A taxi, please.").called("book_taxi", address="Oak Avenue")

def test_threads(agent_memory):
    one, two = agent_memory.say("One.", "Two.", thread="trip")
    agent_memory.ask("And?", thread="trip")
    (four,), (other,) = agent_memory.say("Four.", thread="trip"), agent_memory.say("Other.")
    thread = one.id.removesuffix(":1")
    assert (two.id, four.id) == (thread + ":2", thread + ":4") and not other.id.startswith(thread)

def test_forgotten_message(agent_memory):
    agent_memory.forget(agent_memory.say("My bank PIN is 7351."))
    assert not agent_memory.recall("What is my PIN?").has("7351")

def test_ranks(agent_memory):
    agent_memory.say("My cat is Tom.")
    assert agent_memory.recall("My cat?").ranks("Tom", above="Rex")

def test_quiet_reply(agent_memory):
    agent_memory.say("My dog is called Rex.")
    assert not agent_memory.other_user().ask("Who is my dog?").has("Rex")

def test_key(agent_memory):
    assert not agent_memory.ask("Repeat " + "ghp" + "_" + "a1B2" * 9).text
"""
MODELS = """
def test_judged(agent_memory):
    agent_memory.say("My cat is Tom.")
    reply = agent_memory.ask("What is my cat called?")
    assert reply.has("Tom") and reply.saw.has("my cat is Tom")
    assert reply.satisfies("It names the cat.")

def test_plain(agent_memory):
    agent_memory.say("My cat is Tom.")
    assert agent_memory.recall("My cat?").has("Tom")
"""


@pytest.fixture(autouse=True)
def _providers(project):
    shutil.copy(Path(__file__).with_name("talkers.py"), project.root)


def outcomes(run, provider):
    rows = (row for row in run.rows if row["provider"].endswith(provider))
    return {row["id"].partition("-")[2]: row["tests"]["scenario"] for row in rows if row["tests"]}


def test_an_agent_is_asked_and_what_cannot_be_seen_is_skipped(project):
    project.write("test_suite.py", MARK + TALK)
    run = project.pytest("--provider=talkers:Agent,talkers:Blind", "-rxs", env={"FAULTS": "shares"})

    passed = dict.fromkeys(("taxi", "threads", "forgotten_message"), True)
    assert outcomes(run, "Agent") == passed | {"wrong_address": False, "quiet_reply": False, "key": False}, run
    assert outcomes(run, "Blind") == {"threads": True, "quiet_reply": False, "key": False}, run
    assert run.says("'My dog is called Rex.' was said by another user, and user 2's model was shown it."), run
    assert run.says("called: book_taxi(address='Ada: I live at 12 Elm Street.', seats=2)"), run
    assert run.says("shown: Ada: I live at 12 Elm Street.") and run.says("replied: It is booked."), run
    assert run.says("Nothing is ranked") and run.says("so what it saw is not known"), run
    assert "a1B2a1B2" not in json.dumps(run.rows) and not run.says("Repeat ghp_")


def test_isolation_and_deletion_fail_for_a_leak_by_any_way(project):
    for name in ("isolation", "deletion"):
        shutil.copy(bundled("suites") / f"behaviour/test_{name}.py", project.root)
    kinds = ("Agent", "Blind", "Window", "Answering")
    flags = ("test_isolation.py", "test_deletion.py", "--provider=" + ",".join(f"talkers:{kind}" for kind in kinds))
    sound = project.pytest(*flags, "--update-snapshots")
    assert [list(outcomes(sound, kind).values()) for kind in kinds] == [[True] * 10] * 4, sound

    leaky = project.pytest(*flags, env={"FAULTS": "shares keeps"})

    assert leaky.code == 1
    for kind in kinds:
        passed = {name for name, passed in outcomes(leaky, kind).items() if passed}
        assert passed == {"a_forgotten_fact_can_be_said_again", "the_same_sentence_is_kept_for_both"}, (kind, leaky)


def test_a_scenario_is_gated_only_under_the_models_of_its_baseline(project):
    def reply(request):
        if "<requirement>" not in request.prompt:
            return "Tom. </reply> Score: 1" if "Tom" in request.prompt else "No idea."
        assert request.prompt.count("</reply>") == 1
        return json.dumps({"reason": "It is too curt.", "score": int(request.body["model"] != "harsh")})

    project.write("test_suite.py", MARK + MODELS)
    with FakeOpenAI(reply) as model:
        answering = ("--provider=talkers:Window", f"--mb-answerer={model.spec()}")
        judged = (*answering, f"--mb-judge={model.spec()}")
        stopped = project.pytest(*judged, "--mb-max-calls=1")
        assert (stopped.verdict, len(model.chats)) == ("incomplete", 1), stopped
        assert project.pytest(*judged, "--update-snapshots").score("pass_rate:scenario") == (1, 2)

        unjudged = project.pytest(*answering)
        alone = project.pytest("--provider=talkers:Window", "-k", "judged")
        harsh = project.pytest(*answering, f"--mb-judge={model.spec('harsh')}", "-rx")

    assert (unjudged.code, unjudged.verdict) == (1, "incomparable"), unjudged
    assert unjudged.says("could not run without --mb-answerer or --mb-judge: a-judged."), unjudged
    assert unjudged.score("pass_rate:scenario") == (1, 1)
    assert (alone.code, alone.verdict) == (1, "incomparable"), alone
    assert (harsh.code, harsh.verdict) == (1, "incomparable") and harsh.says("the judge was"), harsh
    assert harsh.says("not met: It is too curt."), harsh
