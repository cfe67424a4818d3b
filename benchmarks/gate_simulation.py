"""How often the gate fails a run, on LoCoMo's real questions: python benchmarks/gate_simulation.py [--runs N].

Every run starts from what bm25 really retrieves. Chance is added to the baseline and to the run alike, and the
verdict comes from the gate's own code, with all six default metrics. Exits with 1 if a claim does not hold.
"""

import argparse
import collections
import functools
import random
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tabulate import tabulate

from pytest_memorybench.core.question import Question, ScoringRules
from pytest_memorybench.core.scored import OVERALL, Result, Scored
from pytest_memorybench.datasets.base import DatasetRequest
from pytest_memorybench.datasets.registry import open_dataset
from pytest_memorybench.gate.baseline import Baseline
from pytest_memorybench.gate.decide import against
from pytest_memorybench.gate.settings import DEFAULT_THRESHOLD, GateSettings
from pytest_memorybench.providers.bm25 import Bm25
from pytest_memorybench.scoring.retrieval import Hit, evidence_sessions, locate, score_retrieval
from pytest_memorybench.scoring.tracing import Tracer

K = 30
RETRIEVAL = ("recall@10", "recall@1k_tokens", "content_hit@10")
FOUND = "pass_rate:test_retrieval"
ANSWERS = ("accuracy", "pass_rate:test_answer")
GATED = (*RETRIEVAL, FOUND, *ANSWERS)
# No model is called: an answer is right with these chances, by whether evidence was found.
RIGHT_IF_FOUND, RIGHT_IF_NOT = 0.8, 0.15

Run = list[dict[str, float]]


@dataclass(frozen=True, eq=False)
class Case:
    question: Question
    sessions: tuple[str, ...]
    hits: tuple[Hit, ...]
    luck: float

    def scored(self, metrics: dict[str, float]) -> Scored:
        question = self.question
        cluster = f"{question.history}/{self.sessions[0]}" if self.sessions else question.id
        return Scored(question.id, question.history, question.category, cluster, metrics, question.in_overall)


class Scenario(NamedTuple):
    name: str
    chance: Callable[[list[Case], random.Random], Run]
    # Points of recall@10 gained or lost, by slice.
    harm: tuple[tuple[str, float], ...] = ()
    # The claim: the least and the most that the share of failed runs may be.
    claim: tuple[float, float] | None = None


def real_cases() -> Iterator[Case]:
    dataset, rng = open_dataset(DatasetRequest("locomo")), random.Random(0)
    for history in map(dataset.load, dataset.sizes):
        provider, tracer = Bm25("mb-simulation"), Tracer(history.sessions)
        for session in history.sessions:
            provider.add(session)
        for question in history.questions:
            hits = tuple(locate(question, memory, tracer) for memory in provider.search(question.query, K))
            yield Case(question, evidence_sessions(question, tracer), hits, rng.random())


@functools.cache
def measure(case: Case, lost: frozenset[str] = frozenset()) -> dict[str, float]:
    hits = [hit for hit in case.hits if lost.isdisjoint(hit.sessions)]
    metrics = score_retrieval(case.question, case.sessions, hits, K, ScoringRules())
    found = metrics.get("recall_any@10", metrics.get("content_hit@10", 0.0))
    right = float(case.luck < (RIGHT_IF_FOUND if found else RIGHT_IF_NOT))
    return (
        {name: metrics[name] for name in RETRIEVAL if name in metrics} | {FOUND: found} | dict.fromkeys(ANSWERS, right)
    )


@functools.cache
def untouched(case: Case) -> Scored:
    return case.scored(measure(case))


def as_scored(case: Case, metrics: dict[str, float]) -> Scored:
    usual = untouched(case)
    return usual if metrics == usual.metrics else case.scored(metrics)


def with_retrieval(metrics: dict[str, float], value: float) -> dict[str, float]:
    return {name: old if name in ANSWERS else value for name, old in metrics.items()}


def questions_differ(share: float, cases: list[Case], rng: random.Random) -> Run:
    """Each of two runs turns over half that share of its searches, and independently of its answers."""
    run = []
    for metrics in map(measure, cases):
        if rng.random() < share / 2:
            metrics = with_retrieval(metrics, 1 - metrics[FOUND])
        if rng.random() < share / 2:
            metrics = metrics | dict.fromkeys(ANSWERS, 1 - metrics["accuracy"])
        run.append(metrics)
    return run


def sessions_lost(share: float, cases: list[Case], rng: random.Random) -> Run:
    """A question with evidence in a lost session is scored again without that session's turns."""
    lost: dict[str, set[str]] = collections.defaultdict(set)
    for history, session in dict.fromkeys((case.question.history, s) for case in cases for s in case.sessions):
        if rng.random() < share:
            lost[history].add(session)
    return [measure(case, frozenset(lost[case.question.history].intersection(case.sessions))) for case in cases]


def shift(run: Run, cases: list[Case], name: str, points: float, rng: random.Random) -> None:
    """Turn random searches into misses, or hits, until the slice's recall@10 has moved that far. Answers stay."""
    members = [
        index
        for index, case in enumerate(cases)
        if case.question.evidence and (case.question.in_overall if name == OVERALL else case.question.category == name)
    ]
    target, left = float(points > 0), abs(points) / 100 * len(members)
    for index in rng.sample(members, len(members)):
        if left <= 0:
            return
        if step := abs(target - run[index]["recall@10"]):
            run[index], left = with_retrieval(run[index], target), left - step


def simulate(scenario: Scenario, cases: list[Case], runs: int) -> list[float]:
    """The shares of runs failed by the gate, by a bare threshold on overall scores, and by one on every slice."""
    rng, settings, failed = random.Random(scenario.name), GateSettings(Path()), [0, 0, 0]
    for _ in range(runs):
        before, after = scenario.chance(cases, rng), scenario.chance(cases, rng)
        for name, points in scenario.harm:
            shift(after, cases, name, points, rng)
        old, new = (tuple(map(as_scored, cases, run)) for run in (before, after))
        verdict = against(
            Result("locomo", "simulated", "complete", new, GATED, {}, {}, frozenset(ANSWERS)),
            Baseline("locomo", "simulated", old, GATED, {}, {}, frozenset(ANSWERS)),
            settings,
        )
        fallen = {finding.slice for finding in verdict.findings if finding.delta < -DEFAULT_THRESHOLD}
        failed = [
            so_far + now for so_far, now in zip(failed, (verdict.failed, OVERALL in fallen, bool(fallen)), strict=True)
        ]
    return [number / runs for number in failed]


def scenarios() -> Iterator[Scenario]:
    for what, chance in (("questions differ", questions_differ), ("sessions lost", sessions_lost)):
        for share in (0.01, 0.05):
            yield Scenario(f"unchanged, {share:.0%} of {what}", functools.partial(chance, share), claim=(0, 0.05))
    two_points = ((OVERALL, -2),)
    # As many questions either way, so the overall score stays where it was.
    hidden = (("temporal", -5), ("single-hop", 5 * 321 / 841))
    slight = functools.partial(questions_differ, 0.01)
    yield Scenario("1 point lost, 1% of questions differ", slight, ((OVERALL, -1),))
    yield Scenario("2 points lost, 1% of questions differ", slight, two_points, (0.95, 1))
    yield Scenario("5 points of temporal lost and hidden, 1% of questions differ", slight, hidden, (0.95, 1))
    patchy = functools.partial(sessions_lost, 0.01)
    yield Scenario("2 points lost, 1% of sessions lost", patchy, two_points)
    yield Scenario("5 points of temporal lost and hidden, 1% of sessions lost", patchy, hidden)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=600, help="simulated runs for each row")
    runs, cases, rows = parser.parse_args().runs, list(real_cases()), []
    for scenario in scenarios():
        shares = simulate(scenario, cases, runs)
        holds = "" if scenario.claim is None else "yes" if scenario.claim[0] <= shares[0] <= scenario.claim[1] else "NO"
        rows.append([scenario.name, *(f"{share:.1%}" for share in shares), holds])
        print(f"{scenario.name}: {shares[0]:.1%}", file=sys.stderr)
    print(
        tabulate(rows, ["runs that fail", "the gate", "0.004 overall", "0.004 on every slice", "claim holds"], "github")
    )
    return int(any(row[-1] == "NO" for row in rows))


if __name__ == "__main__":
    sys.exit(main())
