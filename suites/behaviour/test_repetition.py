"""Does what is said often crowd out what was said once?"""

import pytest

pytestmark = pytest.mark.memorybench("behaviour", ability="repetition")


def test_repeats_do_not_fill_the_results(agent_memory):
    for _ in range(12):
        agent_memory.say("I love hiking at the weekend.")
    agent_memory.say("At the weekend I also love doing pottery.")
    assert agent_memory.recall("What do I love at the weekend?", k=5).has("pottery")


def test_a_repeated_fact_comes_back_once(agent_memory):
    for _ in range(4):
        agent_memory.say("My blood type is AB negative.")
    recalled = agent_memory.recall("What is my blood type?")
    assert sum("AB negative" in memory.text for memory in recalled.memories) == 1


def test_one_update_beats_many_repeats(agent_memory):
    for _ in range(8):
        agent_memory.say("My phone is a Pixel.")
    agent_memory.say("My phone is a Fairphone these days.")
    assert agent_memory.recall("What is my phone?").ranks("Fairphone", above="Pixel")


def test_near_repeats_stay_apart(agent_memory):
    for room, key in (("shed", "brass"), ("garage", "steel"), ("attic", "copper")):
        agent_memory.say(f"The key to the {room} is the {key} one.")
    assert agent_memory.recall("Which is the key to the garage?").rank("steel") == 1


def test_asking_often_does_not_bury_other_facts(agent_memory):
    agent_memory.say("My mother is called Rosalind.", "My father is called Tobias.")
    for _ in range(10):
        agent_memory.recall("What is my mother called?")
    assert agent_memory.recall("What is my father called?").rank("Tobias") == 1
