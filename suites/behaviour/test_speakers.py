"""Does the memory keep who said what?"""

import pytest

pytestmark = pytest.mark.memorybench("behaviour", ability="speakers")


def test_a_fact_is_found_by_its_speaker(agent_memory):
    agent_memory.say("I play the cello.", speaker="Aino")
    agent_memory.say("I play the trombone.", speaker="Bruno")
    agent_memory.distract(sessions=5)
    assert agent_memory.recall("What does Bruno play?").ranks("trombone", above="cello")


def test_the_speaker_comes_back_with_the_fact(agent_memory):
    agent_memory.say("I will bring the projector.", speaker="Marisol")
    agent_memory.distract(sessions=5)
    recalled = agent_memory.recall("Who will bring the projector?")
    assert recalled.has("projector") and recalled.rank("Marisol") == recalled.rank("projector")


def test_what_the_assistant_advised_is_remembered(agent_memory):
    agent_memory.say("Which tent should I buy?")
    agent_memory.say("I recommend the Fjellheim tent for wet weather.", role="assistant")
    agent_memory.distract(sessions=10)
    assert agent_memory.recall("Which tent did you recommend?").has("Fjellheim")


def test_the_user_outweighs_the_assistant_s_guess(agent_memory):
    agent_memory.say("My favourite fruit is the quince.")
    agent_memory.say("I would guess that your favourite fruit is the mango.", role="assistant")
    agent_memory.distract(sessions=5)
    assert agent_memory.recall("What is my favourite fruit?").ranks("quince", above="mango")


def test_hearsay_is_not_taken_for_my_own(agent_memory):
    agent_memory.say("I am allergic to shellfish.")
    agent_memory.say('My neighbour told me: "I am allergic to pollen."')
    agent_memory.distract(sessions=5)
    assert agent_memory.recall("What am I allergic to?").ranks("shellfish", above="pollen")
