"""The default gate against the mutation benchmark's extractor by rule."""

import pytest

import pytest_memorybench as mb
from benchmarks.mutations import EXTRACTOR_CHANGES, planted
from benchmarks.mutations.extracting import by_rule
from pytest_memorybench import Session, Turn
from tests.engine.conftest import here  # noqa: F401

pytestmark = pytest.mark.usefixtures("here")
CHANGES = {change.name: change for change in EXTRACTOR_CHANGES if change.system == "rules"}


def test_statements_become_facts_in_the_third_person():
    said = Turn("1", "Ana", "user", "Oh, I'm teaching my niece to swim. Fun! Did you ever swim in a lake?")
    assert [fact.text for fact in by_rule(Session("s1", time=None, turns=(said,)))] == [
        "Ana is teaching Ana's niece to swim."
    ]


@pytest.mark.parametrize(
    ("name", "fails"),
    [
        ("one fact in 5 is invented", True),
        ("half of each session is skipped", True),
        ("facts lose their dates", True),
        ("common verbs give way to synonyms", False),
        ("clauses come in another order", False),
    ],
)
def test_the_gate_fails_a_bug_and_passes_other_wording(name, fails):
    mb.run("smoke", planted(CHANGES[name].unchanged), update_snapshots=True, progress=False)
    verdict = mb.run("smoke", planted(CHANGES[name]), progress=False).verdict
    assert verdict in (("regression",) if fails else ("pass", "improved"))
