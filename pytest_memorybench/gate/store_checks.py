"""Gating the scenarios that look into the store, against a baseline that did or did not."""

from dataclasses import replace
from typing import NamedTuple

from pytest_memorybench.core.scored import KEPT_IN_STORE, NEEDS_STORE, SCENARIO_RATE, STORE_CHECKED, Result, Scored
from pytest_memorybench.gate.stored import Baseline
from pytest_memorybench.support.wording import count, listed


class StoreChecks(NamedTuple):
    """Both sides as they compare, with a sentence for the checks that only one of them made."""

    baseline: Baseline
    result: Result
    gained: list[str]
    dropped: list[str]


def store_checks(baseline: Baseline, result: Result) -> StoreChecks:
    """Compare like with like: a provider that gains `memories()` loses nothing by what its store then shows."""
    old, new = ({q.id: q for q in side.questions if SCENARIO_RATE in q.metrics} for side in (baseline, result))
    listed_before, lists_now = (any(map(_looked, side.values())) for side in (old, new))
    if not (listed_before or lists_now):
        return StoreChecks(baseline, result, [], [])
    shared = sorted(old.keys() & new.keys())
    applying = {key for key in new.keys() - old.keys() if NEEDS_STORE in new[key].tags and not listed_before}
    checking = {key for key in shared if _looked(new[key]) and not _looked(old[key])}
    excused = {key: _rate(old[key]) for key in checking if KEPT_IN_STORE in new[key].tags}
    # A known fault in the store must not hide that the scenario's own assertions, which passed, now fail.
    worse = {
        key: 1.0
        for key in shared
        if KEPT_IN_STORE in old[key].tags and KEPT_IN_STORE not in new[key].tags and _rate(new[key]) < 1
    }
    # One that failed may only have ended before its look.
    unchecked = [
        key
        for key in shared
        if _looked(old[key]) and not _looked(new[key])
        if _rate(new[key]) or (NEEDS_STORE in old[key].tags and not lists_now)
    ]
    gained, dropped = [], []
    if fresh := sorted(applying | checking):
        gained.append(
            f"The store is now checked in {count(len(fresh), 'scenario')}: {listed(fresh)}. "
            "Update the baseline, with --update-snapshots, to gate that."
        )
    if faulty := sorted([*excused, *(key for key in applying if _rate(new[key]) < 1)]):
        gained.append(f"The new check of the store fails, and counts as no loss, in {listed(faulty)}.")
    if unchecked:
        dropped.append(
            f"The baseline checks the store with memories(), and this run no longer does, in {listed(unchecked)}."
        )
    return StoreChecks(
        replace(baseline, questions=tuple(_rated(q, worse) for q in baseline.questions)),
        replace(result, questions=tuple(_rated(q, excused) for q in result.questions if q.id not in applying)),
        gained,
        dropped,
    )


def _looked(scenario: Scored) -> bool:
    return STORE_CHECKED in scenario.tags or NEEDS_STORE in scenario.tags


def _rate(scenario: Scored) -> float:
    return scenario.metrics[SCENARIO_RATE]


def _rated(scenario: Scored, rates: dict[str, float]) -> Scored:
    if scenario.id not in rates:
        return scenario
    return replace(scenario, metrics={**scenario.metrics, SCENARIO_RATE: rates[scenario.id]})
