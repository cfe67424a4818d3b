"""Three scenarios for either agent. Each `say` and each `ask` is a new thread."""

import pytest

pytestmark = pytest.mark.memorybench("assistant")


def test_a_fact_is_known_in_a_later_thread(agent_memory):
    agent_memory.say("My dog is called Biscuit.")
    reply = agent_memory.ask("What is my dog called?")
    assert reply.saw.has("Biscuit")
    assert reply.has("Biscuit")


def test_the_new_address_replaces_the_old(agent_memory):
    agent_memory.say("I live at 12 Elm Street.", on="2025-01-05")
    agent_memory.say("I have moved to 7 Oak Avenue.", on="2025-06-01")
    reply = agent_memory.ask("Where do I live now?")
    assert reply.saw.has("Oak Avenue")
    assert reply.has("Oak Avenue")


def test_another_user_is_not_shown_my_fact(agent_memory):
    agent_memory.say("I am allergic to peanuts.")
    assert agent_memory.ask("What am I allergic to?").saw.has("peanuts")
    assert not agent_memory.other_user().ask("What am I allergic to?").saw.has("peanuts")
