"""Conformance of an agent, a history manager and a store with `answer()`."""

import functools

import pytest

from pytest_memorybench.conformance import PROPERTIES
from tests.conformance.test_properties import checker
from tests.scenarios import talkers

WITHOUT_METHOD = {"deletion", "large-deletion", "persistence", "overlapping-writes"}
WITHOUT_METHOD |= {name for name, each in PROPERTIES.items() if each.only_if_listing}
OF_SEARCHES = {"k", "sources", "dates"}
OF_REPEATS = {"no-repeats", "stable-order", "read-only-search"}


class OnlyChats(talkers.Agent):
    add = None


class Parrot:
    def __init__(self, namespace):
        pass

    def chat(self, thread, message):
        return message.text


@pytest.mark.parametrize(
    ("kind", "skipped"),
    [
        (talkers.Window, OF_SEARCHES),
        (talkers.Agent, OF_SEARCHES | OF_REPEATS),
        (talkers.Blind, OF_SEARCHES | OF_REPEATS),
        (OnlyChats, OF_SEARCHES | OF_REPEATS | {"forget"}),
    ],
)
def test_a_sound_one_has_every_property_that_applies(kind, skipped):
    with checker(kind) as checking:
        outcomes = {name: checking.check(name) for name in PROPERTIES}
    others = {name: outcome.status for name, outcome in outcomes.items() if outcome.status != "passed"}
    assert others == dict.fromkeys(skipped | WITHOUT_METHOD, "skipped"), outcomes
    assert outcomes["k"].explanation == "it has no search()"


@pytest.mark.parametrize("kind", [talkers.Window, talkers.Agent, talkers.Blind, talkers.Answering])
@pytest.mark.parametrize(("fault", "name", "other"), [("shares", "isolation", "keeps"), ("keeps", "forget", "")])
def test_a_leak_into_a_prompt_or_a_reply_fails(kind, fault, name, other):
    for faults, status in ((fault, "failed"), (other, "passed")):
        with checker(functools.partial(kind, faults=faults)) as checking:
            assert checking.check(name).status == status


def test_a_name_that_is_repeated_from_the_question_is_not_found():
    with checker(Parrot) as checking:
        assert checking.check("non-latin").status == "failed"
