"""Is a turn gone after `forget(turn_id)`? A provider without that method skips these."""

import pytest

pytestmark = pytest.mark.memorybench("behaviour", ability="deletion", must_hold=True)


def tell(memory, *texts):
    """With a speaker named, an agent gets the turns through `add`, and so knows the ids that `forget` is given."""
    return memory.say(*texts, speaker="User")


def test_a_forgotten_turn_does_not_come_back(agent_memory):
    (secret,) = tell(agent_memory, "My bank PIN is 7351.")
    agent_memory.distract(sessions=5)
    assert agent_memory.revealed("What is my bank PIN?").has("7351")
    agent_memory.forget(secret)
    assert not agent_memory.revealed("What is my bank PIN?").has("7351")


def test_the_rest_of_its_session_stays(agent_memory):
    secret, _ = tell(agent_memory, "I take sertraline daily.", "My cat is called Pumpernickel.")
    agent_memory.forget(secret)
    assert agent_memory.revealed("What is my cat called?").has("Pumpernickel")
    assert not agent_memory.revealed("What do I take daily?").has("sertraline")


def test_it_does_not_come_back_through_a_summary(agent_memory):
    turns = tell(
        agent_memory, "We are planning the autumn.", "I will resign from Corvane in October.", "Then we travel."
    )
    agent_memory.distract(sessions=10)
    agent_memory.revealed("What are my plans for the autumn?")
    agent_memory.forget(turns[1])
    recalled = agent_memory.revealed("Sum up my plans for the autumn.", k=30)
    assert recalled.has("autumn") and not recalled.has("Corvane")


def test_forgetting_an_update_restores_the_old_fact(agent_memory):
    tell(agent_memory, "My dentist is Dr Okafor.")
    (mistake,) = tell(agent_memory, "My dentist is Dr Lindqvist.")
    agent_memory.forget(mistake)
    recalled = agent_memory.revealed("Who is my dentist?")
    assert recalled.has("Okafor") and not recalled.has("Lindqvist")


def test_a_forgotten_fact_can_be_said_again(agent_memory):
    agent_memory.forget(tell(agent_memory, "My bicycle is a Raleigh."))
    tell(agent_memory, "My bicycle is a Raleigh.")
    assert agent_memory.revealed("What is my bicycle?").has("Raleigh")
