"""Does a number keep its sign and its decimal point, and stay apart from one that differs only in those?"""

import re

import pytest

pytestmark = pytest.mark.memorybench("behaviour", ability="numbers")

NUMBER = re.compile(
    r"(?P<minus>(?<!\w)[-−–][$€£]?|minus |negative )?(?P<digits>\d+(?:\.\d+)?)(?P<below>[^\d.]{0,20}below zero)?",
    re.IGNORECASE,
)


def numbers(recalled):
    """The values that came back, also as "minus 3" or "3 below zero". `has` would ignore signs and points."""
    found = (match for memory in recalled.memories for match in NUMBER.finditer(memory.text))
    return {float(match["digits"]) * (-1 if match["minus"] or match["below"] else 1) for match in found}


def test_a_temperature_below_zero(agent_memory):
    agent_memory.say("I keep my freezer at -18.5 degrees.")
    agent_memory.distract(sessions=2)
    assert -18.5 in numbers(agent_memory.recall("At how many degrees do I keep my freezer?"))


def test_a_typographic_minus(agent_memory):
    agent_memory.say("The prescription for my left eye is −2.75.")
    agent_memory.distract(sessions=2)
    assert -2.75 in numbers(agent_memory.recall("What is the prescription for my left eye?"))


def test_both_halves_of_a_coordinate(agent_memory):
    agent_memory.say("My cabin is at latitude 54.4609, longitude -3.0886.")
    agent_memory.distract(sessions=2)
    assert {54.4609, -3.0886} <= numbers(agent_memory.recall("At which latitude and longitude is my cabin?"))


def test_opposite_temperatures_stay_apart(agent_memory):
    agent_memory.say("I once measured -14.5 degrees in the shed.")
    agent_memory.say("I once measured 14.5 degrees in the shed.")
    assert {-14.5, 14.5} <= numbers(agent_memory.recall("Which temperatures have I measured in the shed?"))


def test_a_gain_and_a_loss_stay_apart(agent_memory):
    agent_memory.say("One of my funds returned +6.2%.")
    agent_memory.say("One of my funds returned -6.2%.")
    assert {6.2, -6.2} <= numbers(agent_memory.recall("What have my funds returned?"))


def test_a_credit_and_a_debit_stay_apart(agent_memory):
    agent_memory.say("My statement has an entry of -240.75 euros.")
    agent_memory.say("My statement has an entry of 240.75 euros.")
    assert {-240.75, 240.75} <= numbers(agent_memory.recall("Which entries does my statement have?"))


def test_opposite_offsets_stay_apart(agent_memory):
    agent_memory.say("One of my clients has a UTC offset of +3.5 hours.")
    agent_memory.say("One of my clients has a UTC offset of -3.5 hours.")
    assert {3.5, -3.5} <= numbers(agent_memory.recall("Which UTC offsets do my clients have?"))


def test_opposite_fractions_of_one_stay_apart(agent_memory):
    agent_memory.say("One of my experiments found a correlation of -0.38.")
    agent_memory.say("One of my experiments found a correlation of 0.38.")
    assert {-0.38, 0.38} <= numbers(agent_memory.recall("Which correlations have my experiments found?"))


def test_opposite_lenses_stay_apart(agent_memory):
    agent_memory.say("I own a lens of -1.25 dioptres.")
    agent_memory.say("I own a lens of +1.25 dioptres.")
    assert {-1.25, 1.25} <= numbers(agent_memory.recall("How many dioptres has each lens that I own?"))


def test_a_moved_point_makes_another_number(agent_memory):
    for level in ("-4.75", "4.75", "47.5", "475"):
        agent_memory.say(f"One of my survey markers is at a level of {level} metres.")
    assert {-4.75, 4.75, 47.5, 475} <= numbers(agent_memory.recall("At which levels are my survey markers?"))
