"""`suites/behaviour` turns the gate red for each fault that it was written for."""

import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from pytest_memorybench import Memory
from pytest_memorybench.support.paths import bundled
from tests.support import Project

SUITE = bundled("suites") / "behaviour"
RUN = ("behaviour", "--provider=breakable:Store")
UPDATE = ("--update-snapshots",)


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """A project with the sound store's baseline, and the run that wrote it."""
    project = Project(tmp_path_factory.mktemp("behaviour"))
    shutil.copytree(SUITE, project.root / "behaviour")
    shutil.copy(Path(__file__).with_name("breakable.py"), project.root)
    own = {"MEMORYBENCH_CACHE": str(project.root / "cache"), "MEMORYBENCH_DATA": str(project.root / "data")}
    return project, project.pytest(*RUN, *UPDATE, env=own)


def test_the_sound_store_has_these_abilities_and_passes_again(sound):
    project, first = sound
    sizes = {"keywords": 10, "languages": 10, "long-turns": 10, "numbers": 10, "secrets": 7}
    sizes |= {"isolation": 5, "deletion": 5}

    assert {name: first.score("pass_rate:scenario", name) for name in sizes} == {n: (1, sizes[n]) for n in sizes}, first
    again = project.pytest(*RUN)
    assert (again.code, again.verdict) == (0, "pass"), again


@pytest.mark.parametrize(
    ("fault", "ability", "left"),
    [
        ("dead keywords", "keywords", 0),
        # Polish words keep enough of their letters.
        ("reads only ASCII", "languages", 0.1),
        # Two facts lie within the first 8,192 characters.
        ("cuts long turns", "long-turns", 0.2),
        ("drops signs", "numbers", 0),
        ("drops points", "numbers", 0),
        # Three scenarios have no second number to merge with.
        ("merges by words", "numbers", 0.3),
        ("no redaction", "secrets", 0),
    ],
)
def test_a_store_that_loses_an_ability_is_a_regression(sound, fault, ability, left):
    broken = sound[0].pytest(*RUN, env={"STORE_FAULT": fault})

    assert (broken.code, broken.verdict) == (1, "regression"), broken
    assert broken.score("pass_rate:scenario", ability)[0] == pytest.approx(left), broken


@pytest.mark.parametrize(
    ("fault", "scenario"),
    [
        ("no filter", "isolation-another_user_does_not_see_my_facts"),
        ("forgets nothing", "deletion-a_forgotten_turn_does_not_come_back"),
        ("keeps cards", "secrets-a_card_number"),
    ],
)
def test_what_must_hold_is_a_regression_that_names_the_scenario(sound, fault, scenario):
    broken = sound[0].pytest(*RUN, "-q", env={"STORE_FAULT": fault})

    assert (broken.code, broken.verdict) == (1, "regression"), broken
    assert broken.says(scenario), broken


def test_a_store_that_never_kept_secrets_out_passes_against_its_own_baseline(project):
    shutil.copytree(SUITE, project.root / "behaviour")
    shutil.copy(Path(__file__).with_name("breakable.py"), project.root)
    first, again = (project.pytest(*RUN, *more, env={"STORE_FAULT": "no redaction"}) for more in (UPDATE, ()))

    assert (first.code, first.score("pass_rate:scenario", "secrets")) == (0, (0, 7)), first
    assert (again.code, again.verdict) == (0, "pass"), again


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("The user's freezer is at minus 18.5 °C.", {-18.5}),
        ("Keeps it 18.5 degrees below zero", {-18.5}),
        ("Negative 0.380, then +0.38.", {-0.38, 0.38}),
        ("An entry of -€240.75", {-240.75}),
        ("Noted on 2025-01-14", {2025, 1, 14}),
    ],
)
def test_a_reworded_number_keeps_its_value(text, values):
    numbers = runpy.run_path(str(SUITE / "test_numbers.py"))["numbers"]

    assert numbers(SimpleNamespace(memories=[Memory(text)])) == values
