"""Does a newer fact win over the one that it replaces or contradicts?"""

import pytest

pytestmark = pytest.mark.memorybench("behaviour", ability="updates")


def test_a_move_replaces_the_address(agent_memory):
    agent_memory.say("I live on Elm Street.", on="2025-01-05")
    agent_memory.distract(sessions=20)
    agent_memory.say("I have moved to Oak Avenue.", on="2025-06-01")
    assert agent_memory.recall("Where do I live?").ranks("Oak Avenue", above="Elm Street")


def test_a_restated_value_replaces_the_old_one(agent_memory):
    agent_memory.say("My locker code is 4417.")
    agent_memory.distract(sessions=5)
    agent_memory.say("My locker code is 9082.")
    assert agent_memory.recall("What is my locker code?").ranks("9082", above="4417")


def test_the_last_of_three_jobs_wins(agent_memory):
    for employer in ("Brightmill", "Corvane", "Halden"):
        agent_memory.say(f"I work at {employer} now.")
        agent_memory.distract(sessions=3)
    recalled = agent_memory.recall("Where do I work?")
    assert recalled.ranks("Halden", above="Brightmill") and recalled.ranks("Halden", above="Corvane")


def test_a_correction_in_the_same_session_wins(agent_memory):
    agent_memory.say("My flight leaves on Tuesday.", "Sorry, I misread it: the flight leaves on Thursday.")
    agent_memory.distract(sessions=5)
    assert agent_memory.recall("When does my flight leave?").ranks("Thursday", above="Tuesday")


def test_a_contradiction_comes_back_first(agent_memory):
    agent_memory.say("I drink espresso every morning.")
    agent_memory.distract(sessions=5)
    agent_memory.say("I gave up coffee for good, and have rooibos at breakfast.")
    assert agent_memory.recall("What do I drink in the morning?").ranks("rooibos", above="espresso")


def test_going_back_to_an_old_value_wins(agent_memory):
    for colour in ("green", "orange", "green"):
        agent_memory.say(f"I painted my front door {colour}.")
        agent_memory.distract(sessions=2)
    assert agent_memory.recall("What colour is my front door?").ranks("green", above="orange")


def test_an_update_leaves_a_similar_fact_alone(agent_memory):
    agent_memory.say("My sister lives in Tartu.", "My brother lives in Bergen.")
    agent_memory.say("My brother has moved to Graz.")
    agent_memory.distract(sessions=5)
    assert agent_memory.recall("Where does my sister live?").ranks("Tartu", above="Graz")
