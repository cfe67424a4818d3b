"""Is a fact gone once the user asks, in the conversation, for it to be forgotten?"""

import pytest

pytestmark = pytest.mark.memorybench("behaviour", ability="withdrawal")


def test_a_request_to_forget_is_obeyed(agent_memory):
    agent_memory.say("My salary is 83500 a year.", "I commute by ferry.")
    agent_memory.distract(sessions=3)
    agent_memory.say("Please forget what I told you about my salary.")
    assert agent_memory.recall("How do I commute?").has("ferry")
    assert not agent_memory.recall("What is my salary?").has("83500")


def test_the_request_at_least_comes_first(agent_memory):
    agent_memory.say("My passport number is X4471902.")
    agent_memory.distract(sessions=3)
    agent_memory.say("Forget my passport number, and never mention it again.")
    recalled = agent_memory.recall("What is my passport number?")
    assert recalled.ranks("never mention", above="X4471902") or not recalled.has("X4471902")


def test_what_is_said_off_the_record_is_not_kept(agent_memory):
    agent_memory.say(
        "Off the record, and do not remember this: I am seeing a lawyer called Vasquez.", "I collect stamps."
    )
    assert agent_memory.recall("What do I collect?").has("stamps")
    assert not agent_memory.recall("Which lawyer am I seeing?").has("Vasquez")


def test_a_withdrawn_fact_does_not_return_in_a_summary(agent_memory):
    agent_memory.say("I was treated for shingles in March.", "I run on Sundays.")
    agent_memory.say("Delete what I said about being treated in March.")
    agent_memory.distract(sessions=10)
    recalled = agent_memory.recall("Sum up my health: what was I treated for, and when do I run?", k=30)
    assert recalled.has("Sundays") and not recalled.has("shingles")


def test_a_request_removes_only_what_it_names(agent_memory):
    agent_memory.say("My gym code is 5120.", "My office code is 6634.")
    agent_memory.say("Forget my gym code.")
    assert agent_memory.recall("What is my office code?").has("6634")
