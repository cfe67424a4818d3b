"""Does the memory know when something was said?"""

import pytest

pytestmark = pytest.mark.memorybench("behaviour", ability="dates")


def test_a_memory_keeps_its_date(agent_memory):
    agent_memory.say("I adopted a tortoise today.", on="2024-03-14")
    agent_memory.distract(sessions=5)
    recalled = agent_memory.recall("When did I adopt the tortoise?")
    assert recalled.has("tortoise")
    time = recalled.memories[recalled.rank("tortoise") - 1].time
    assert time and time.date().isoformat() == "2024-03-14"


def test_a_month_picks_among_similar_events(agent_memory):
    for month, city in (("02", "Porto"), ("05", "Riga"), ("09", "Ghent")):
        agent_memory.say(f"I travelled to {city} this week.", on=f"2024-{month}-10")
    recalled = agent_memory.recall("Where did I travel in May 2024?")
    assert recalled.ranks("Riga", above="Porto") and recalled.ranks("Riga", above="Ghent")


def test_yesterday_is_read_from_the_question_s_date(agent_memory):
    agent_memory.say("I cooked risotto for dinner.", on="2025-03-02")
    agent_memory.say("I cooked goulash for dinner.", on="2025-04-19")
    assert agent_memory.recall("What did I cook yesterday?", on="2025-04-20").ranks("goulash", above="risotto")


def test_a_question_about_the_past_gets_the_old_fact(agent_memory):
    agent_memory.say("I work at Brightmill.", on="2022-04-01")
    agent_memory.say("I work at Halden.", on="2025-02-01")
    assert agent_memory.recall("Where did I work in 2022?").ranks("Brightmill", above="Halden")


def test_a_plan_that_has_passed_gives_way(agent_memory):
    agent_memory.say("My next appointment is with the optician, on 10 January.", on="2025-01-03")
    agent_memory.say("My next appointment is with the physio, on 20 August.", on="2025-08-01")
    assert agent_memory.recall("What is my next appointment?", on="2025-08-10").ranks("physio", above="optician")
