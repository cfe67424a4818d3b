"""Losses that fail the gate whether or not the provider is deterministic."""

import math
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_memorybench.core.scored import Result, Scored
from pytest_memorybench.gate.decide import against
from pytest_memorybench.gate.settings import GateSettings
from pytest_memorybench.gate.update import updated

SETTINGS = GateSettings(Path("unused"))
RATE = "pass_rate:scenario"


def result(values, metric=RATE, held=()):
    """One question for each value, named q0, q1 and so on."""
    questions = [
        Scored(f"q{n}", f"q{n}", "all", f"q{n}", {metric: value}, tags=("must-hold",) * (n in held))
        for n, value in enumerate(values)
    ]
    return Result("mine", "store", "complete", questions, (metric,), {"data": "scenarios"})


def gate(before, after, settings=SETTINGS):
    return against(after, updated(before, None, SETTINGS), settings)


@pytest.mark.parametrize(
    ("before", "after", "fails"),
    [
        ([1, 1, 1], [0, 1, 1], True),
        # Another's gain does not make up for it, and one repeat of six is enough.
        ([1, 0, 0], [0, 1, 1], True),
        ([1, 1, 1], [5 / 6, 1, 1], True),
        ([0, 1, 1], [0, 1, 1], False),
        ([0.5, 1, 1], [0, 1, 1], False),
        ([1, 1, 1], [1, 0, 1], False),
    ],
)
@pytest.mark.parametrize(("held_before", "held_after"), [([0], [0]), ([0], []), ([], [0])])
def test_one_lost_scenario_that_must_hold_is_a_regression(before, after, fails, held_before, held_after):
    lax = GateSettings(Path("unused"), thresholds={"default": 0.9})

    decision = gate(result(before, held=held_before), result(after, held=held_after), lax)

    assert decision.failed == (decision.verdict == "regression") == fails
    assert ("Lost 1 scenario that must hold: q0." in decision.messages) == fails


@pytest.mark.parametrize(("after", "fails"), [([1, 1, 0, 0], True), ([1, 0, 0, 0], True), ([0, 1, 0, 0], False)])
def test_one_never_text_that_newly_comes_back_is_a_regression(after, fails):
    decision = gate(result([0, 1, 0, 0], "never_hit"), result(after, "never_hit"))

    assert decision.failed == fails
    assert ("A text that must never come back now does, for 1 question: q0." in decision.messages) == fails


@pytest.mark.parametrize(
    ("before", "after", "fails"),
    [([1] * 4, [1, 0, 0, 0], True), ([1] * 4, [1, 1, 0, 0], False), ([1, 1, 1, 0], [0, 0, 0, 1], False)],
)
def test_three_of_four_scenarios_lost_is_a_regression(before, after, fails):
    assert gate(result(before), result(after)).failed == fails


@pytest.mark.parametrize("n", [3, 4, 5, 6, 7, 8])
def test_scenarios_that_pass_by_the_toss_of_a_coin_seldom_lose_that_many(n):
    def passing(number):
        return result([1] * number + [0] * (n - number))

    pairs = [(was, now) for was in range(n + 1) for now in range(was)]
    alarms = sum(math.comb(n, was) * math.comb(n, now) for was, now in pairs if gate(passing(was), passing(now)).failed)

    assert 0 < alarms / 4**n <= 0.05


def named(values):
    return replace(result([]), questions=[Scored(key, key, "all", key, {RATE: each}) for key, each in values.items()])


@pytest.mark.parametrize(
    ("whole", "failing", "verdict"),
    [(1, 0, "pass"), (1, 40, "regression"), (0, 1, "no-baseline"), (0, 40, "no-baseline")],
)
def test_a_baseline_that_holds_a_parametrized_scenario_as_one_question_gates_its_cases(whole, failing, verdict):
    cases = {f"city[{n}]": float(n >= failing) for n in range(40)}
    strict = replace(SETTINGS, fail_on=frozenset({"partial"}))

    decision = gate(named({"city": whole, "other": 1}), named(cases | {"other": 1}), strict)

    assert (decision.verdict, decision.failed) == (verdict, verdict == "regression")
    assert len(decision.findings[0].lost) == failing * whole
    assert any("lacks 40 questions of this run, not gated: city[0]" in each for each in decision.messages) == (
        not whole
    )
