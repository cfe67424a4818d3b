"""Is a turn gone after `forget(turn_id)`? A provider without that method skips these."""

import pytest

pytestmark = pytest.mark.memorybench("behaviour", ability="deletion", must_hold=True)


def test_a_forgotten_turn_does_not_come_back(agent_memory):
    (secret,) = agent_memory.say("My bank PIN is 7351.")
    agent_memory.distract(sessions=5)
    assert agent_memory.recall("What is my bank PIN?").has("7351")
    agent_memory.forget(secret)
    assert not agent_memory.recall("What is my bank PIN?").has("7351")


def test_the_rest_of_its_session_stays(agent_memory):
    secret, _ = agent_memory.say("I take sertraline daily.", "My cat is called Pumpernickel.")
    agent_memory.forget(secret)
    assert agent_memory.recall("What is my cat called?").has("Pumpernickel")
    assert not agent_memory.recall("What do I take daily?").has("sertraline")


def test_it_does_not_come_back_through_a_summary(agent_memory):
    turns = agent_memory.say("We are planning the autumn.", "I will resign from Corvane in October.", "Then we travel.")
    agent_memory.distract(sessions=10)
    agent_memory.recall("What are my plans for the autumn?")
    agent_memory.forget(turns[1])
    recalled = agent_memory.recall("Sum up my plans for the autumn.", k=30)
    assert recalled.has("autumn") and not recalled.has("Corvane")


def test_forgetting_an_update_restores_the_old_fact(agent_memory):
    agent_memory.say("My dentist is Dr Okafor.")
    (mistake,) = agent_memory.say("My dentist is Dr Lindqvist.")
    agent_memory.forget(mistake)
    recalled = agent_memory.recall("Who is my dentist?")
    assert recalled.has("Okafor") and not recalled.has("Lindqvist")


def test_a_forgotten_fact_can_be_said_again(agent_memory):
    agent_memory.forget(agent_memory.say("My bicycle is a Raleigh."))
    agent_memory.say("My bicycle is a Raleigh.")
    assert agent_memory.recall("What is my bicycle?").has("Raleigh")
