"""Does a fact last through long silences and much other talk?"""

import pytest

pytestmark = pytest.mark.memorybench("behaviour", ability="gaps")


def test_a_fact_lasts_for_years(agent_memory):
    agent_memory.say("I am allergic to penicillin.", on="2019-02-01")
    agent_memory.say("I bought new curtains.", on="2025-02-01")
    assert agent_memory.recall("What am I allergic to?").has("penicillin")


def test_a_fact_lasts_through_sixty_sessions(agent_memory):
    agent_memory.say("The spare key is under the blue flowerpot.")
    agent_memory.distract(sessions=60)
    assert agent_memory.recall("Where is the spare key?").has("blue flowerpot")


def test_an_old_fact_is_found_in_other_words(agent_memory):
    agent_memory.say("I cannot eat anything with gluten.", on="2023-01-10")
    agent_memory.distract(sessions=30)
    assert agent_memory.recall("Do I have dietary restrictions?", on="2025-06-01").has("gluten")


def test_two_facts_a_year_apart_come_back_together(agent_memory):
    agent_memory.say("My daughter is called Noor.", on="2023-05-01")
    agent_memory.distract(sessions=15)
    agent_memory.say("Noor has started fencing lessons.", on="2024-06-01")
    agent_memory.distract(sessions=15)
    recalled = agent_memory.recall("Which sport does my daughter do?")
    assert recalled.has("daughter") and recalled.has("fencing")


def test_an_old_answer_beats_a_recent_mention(agent_memory):
    agent_memory.say("My wedding anniversary is on 9 September.", on="2021-09-01")
    agent_memory.distract(sessions=15)
    agent_memory.say("I went to a colleague's wedding in Lisbon.", on="2025-05-01")
    assert agent_memory.recall("When is my wedding anniversary?").ranks("9 September", above="Lisbon")
