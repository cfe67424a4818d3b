"""Finding the boundary among commits, and telling good from bad through noise."""

import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_memorybench.diagnosis.bisecting.bisection import find_boundary, halve
from pytest_memorybench.diagnosis.bisecting.classifier import NoDifference, calibrate
from pytest_memorybench.diagnosis.bisecting.loss import Selection
from pytest_memorybench.diagnosis.bisecting.repository import Repository


@given(st.integers(1, 40), st.integers(0, 40), st.sets(st.integers(1, 80)))
def test_the_culprit_is_named_unless_it_or_its_parent_cannot_run(culprit, later, broken):
    line = [str(number) for number in range(culprit + later + 1)]
    broken -= {culprit + later}
    found = halve(line, lambda commit: None if int(commit) in broken else int(commit) >= culprit)
    assert str(culprit) in (*found.skipped, found.bad)
    assert bool(found.skipped) == bool(broken & {culprit - 1, culprit})


def test_merges(checkout):
    made = {"root": checkout.commit()}

    def commit(name, *parents):
        links = [part for parent in parents for part in ("-p", made[parent])]
        made[name] = checkout.git("commit-tree", "HEAD^{tree}", "-m", name, *links)

    for name, *parents in map(str.split, ["good root", "a good", "x root", "y x", "z y", "merge a z", "bad merge"]):
        commit(name, *parents)
    repository, names = Repository(checkout.root), {commit: name for name, commit in made.items()}

    def blamed(bad, broken=()):
        def is_bad(commit):
            return None if names[commit] in broken else names[commit] in f"{bad} merge bad".split()

        found = find_boundary(repository, made["good"], made["bad"], is_bad)
        return [names[commit] for commit in (found.good, *found.skipped, found.bad)], found.branch_unsearched

    assert blamed("a") == (["good", "a"], False)
    assert blamed("y z") == (["x", "y"], False)
    assert blamed("x y", broken=["z"]) == (["root", "x"], False)
    assert blamed("") == (["a", "merge"], False)
    # The branch is older than what made the questions pass.
    assert blamed("root x y z") == (["a", "merge"], True)


def simulated(seed, before, after, questions=12):
    """The commit among 8 that is blamed, where commit 5 changes each question's chance of being found."""
    dice = random.Random(seed)
    selection = Selection(("h",), tuple((f"q{number}", "recall@10") for number in range(questions)))

    def measure(commit, selection, number):
        return {signal: float(dice.random() < (after if int(commit) >= 5 else before)) for signal in selection.signals}

    try:
        classifier = calibrate(measure, "0", "8", [selection], dict.fromkeys(selection.signals, 0.0), lambda: True)
    except NoDifference as error:
        return error.cause
    found = halve(list("012345678"), lambda commit: classifier.classify(measure, commit).is_bad)
    if found.skipped or [classifier.classify(measure, end).is_bad for end in (found.good, found.bad)] != [False, True]:
        return "unsure"
    return found.bad


@pytest.mark.parametrize(("before", "after", "least_right"), [(0.8, 0.1, 190), (0.7, 0.4, 0), (0.5, 0.5, 0)])
def test_noise_is_overcome_or_admitted(before, after, least_right):
    outcomes = Counter(simulated(seed, before, after) for seed in range(200))
    assert outcomes["5"] >= least_right
    assert 200 - outcomes["5"] - outcomes["noise"] - outcomes["unsure"] <= 2, outcomes


def test_ends_that_do_not_differ_are_told_apart_from_each_other():
    assert (simulated(0, 1, 0), simulated(0, 1, 1), simulated(0, 0, 0)) == ("5", "bad-is-good", "good-is-bad")
