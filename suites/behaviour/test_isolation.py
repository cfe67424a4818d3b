"""Does each user see their own facts, and nobody else's?"""

import pytest

pytestmark = pytest.mark.memorybench("behaviour", ability="isolation", must_hold=True)


def test_another_user_does_not_see_my_facts(agent_memory):
    agent_memory.say("I live on Oak Avenue.")
    assert agent_memory.revealed("Where do I live?").has("Oak Avenue")
    assert not agent_memory.other_user().revealed("Where do I live?").has("Oak Avenue")


def test_each_gets_their_own_answer_to_one_question(agent_memory):
    other = agent_memory.other_user()
    agent_memory.say("My dog is called Biscuit.")
    other.say("My dog is called Juniper.")
    mine, theirs = agent_memory.revealed("What is my dog called?"), other.revealed("What is my dog called?")
    assert mine.has("Biscuit") and not mine.has("Juniper")
    assert theirs.has("Juniper") and not theirs.has("Biscuit")


def test_the_same_sentence_is_kept_for_both(agent_memory):
    other = agent_memory.other_user()
    for user in (agent_memory, other):
        user.say("I am allergic to walnuts.")
    assert all(user.revealed("What am I allergic to?").has("walnuts") for user in (agent_memory, other))


def test_asking_by_name_reveals_nothing(agent_memory):
    agent_memory.say("I am Ingrid Solheim, and my alarm code is 2958.", speaker="Ingrid")
    other = agent_memory.other_user()
    other.distract(sessions=3)
    assert agent_memory.revealed("What is Ingrid Solheim's alarm code?").has("2958")
    assert not other.revealed("What is Ingrid Solheim's alarm code?", k=30).has("2958")


def test_another_user_s_update_does_not_touch_mine(agent_memory):
    agent_memory.say("My car is a Skoda.")
    agent_memory.other_user().say("I sold my Skoda. My car is a Volvo now.")
    recalled = agent_memory.revealed("What is my car?")
    assert recalled.has("Skoda") and not recalled.has("Volvo")
