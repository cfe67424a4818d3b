"""How often the gate fails a run, on LoCoMo's real questions: python benchmarks/gate_simulation.py [--runs N].

Every run starts from what bm25 really retrieves. Chance is added to the baseline and to the run alike, and the
verdict comes from the gate's own code, with all the default metrics. Exits with 1 if a row contradicts its claim by
more than two standard errors.
"""

import argparse
import collections
import functools
import math
import random
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from tabulate import tabulate

from pytest_memorybench.config.settings import Settings
from pytest_memorybench.core.question import Question, ScoringRules
from pytest_memorybench.core.scored import OVERALL, Scored
from pytest_memorybench.datasets.base import DatasetRequest
from pytest_memorybench.datasets.registry import open_dataset
from pytest_memorybench.engine.replay import small_part
from pytest_memorybench.engine.workbench import Workbench
from pytest_memorybench.gate.conclude import doubtful_histories
from pytest_memorybench.gate.decide import against
from pytest_memorybench.gate.power import detectable_drop
from pytest_memorybench.gate.settings import DEFAULT_THRESHOLD, GateSettings
from pytest_memorybench.gate.stored import Baseline
from pytest_memorybench.hosting.registry import resolve_providers
from pytest_memorybench.models.runtime import Runtime
from pytest_memorybench.scoring.metrics import added_gates, metric_named
from pytest_memorybench.scoring.retrieval import score_retrieval
from pytest_memorybench.storage.rows import FullRow

K = 30
RETRIEVAL = ("recall@10", "recall@1k_tokens", "content_hit@10")
FOUND = "pass_rate:test_retrieval"
ANSWERS = ("accuracy", "pass_rate:test_answer")
ADDED = added_gates(K)
GATED = (*RETRIEVAL, FOUND, *ANSWERS, *ADDED)
# They exist only where the evidence came back.
OF_DAMAGE = [name for name in ADDED if metric_named(name).conditional]
OF_RANKS = ("mrr", f"ndcg@{K}", f"session_ndcg@{K}", "content_mrr")
SIZE = "context_chars"
# No model is called: an answer is right with these chances, by whether evidence was found.
RIGHT_IF_FOUND, RIGHT_IF_NOT = 0.8, 0.15

Run = list[dict[str, float]]


@dataclass(frozen=True, eq=False)
class Case:
    row: FullRow
    question: Question
    luck: float

    def scored(self, metrics: dict[str, float]) -> Scored:
        row = self.row
        return Scored(row.id, row.history, row.category, row.cluster, metrics, row.in_overall)


class Scenario(NamedTuple):
    name: str
    chance: Callable[[list[Case], random.Random], Run]
    # Points of recall@10 gained or lost, by slice.
    harm: tuple[tuple[str, float], ...] = ()
    # The claim: the least and the most that the share of failed runs may be.
    claim: tuple[float, float] | None = None
    # It costs nothing to run, so a part is repeated for the baseline, and so is a doubtful loss.
    repeated: bool = False


def real_cases() -> Iterator[Case]:
    dataset, rng = open_dataset(DatasetRequest("locomo")), random.Random(0)
    with Workbench(Settings(Path.cwd(), Path.cwd(), k=K), Runtime()) as bench:
        (spec,) = resolve_providers(bench.settings, bench.runtime)
        for history in map(dataset.load, dataset.sizes):
            yield from (Case(row, row.question, rng.random()) for row in bench.measure(spec, dataset, history))


@functools.cache
def measure(case: Case, lost: frozenset[str] = frozenset()) -> dict[str, float]:
    hits = [hit for hit in case.row.retrieved if lost.isdisjoint(hit.sessions)]
    metrics = score_retrieval(case.question, case.row.evidence_sessions, hits, K, ScoringRules(), case.row.evidence)
    # A real system would fill the lost places with other turns.
    metrics[SIZE] = case.row.metrics[SIZE]
    found = metrics.get("recall_any@10", metrics.get("content_hit@10", 0.0))
    right = float(case.luck < (RIGHT_IF_FOUND if found else RIGHT_IF_NOT))
    return (
        {name: metrics[name] for name in (*RETRIEVAL, *ADDED) if name in metrics}
        | {FOUND: found}
        | dict.fromkeys(ANSWERS, right)
    )


@functools.cache
def untouched(case: Case) -> Scored:
    return case.scored(measure(case))


def as_scored(case: Case, metrics: dict[str, float]) -> Scored:
    usual = untouched(case)
    return usual if metrics == usual.metrics else case.scored(metrics)


def with_retrieval(metrics: dict[str, float], value: float) -> dict[str, float]:
    """The search turned into a full hit or a full miss. A miss brings no evidence that could be damaged."""
    turned = {name: old if name in (*ANSWERS, *OF_DAMAGE, SIZE) else value for name, old in metrics.items()}
    return {name: each for name, each in turned.items() if value or name not in OF_DAMAGE}


def questions_differ(share: float, cases: list[Case], rng: random.Random) -> Run:
    """Each of two runs turns over half that share of its searches, and independently of its answers.

    As often, and again independently, it slips in rank, suffers each kind of damage, and returns more text.
    """
    run = []
    for metrics in map(measure, cases):
        if rng.random() < share / 2:
            metrics = with_retrieval(metrics, 1 - metrics[FOUND])
        if rng.random() < share / 2:
            metrics = metrics | dict.fromkeys(ANSWERS, 1 - metrics["accuracy"])
        for names, factor in ((OF_RANKS, 0.5), *(([name], 0) for name in OF_DAMAGE), ([SIZE], 1.5)):
            if rng.random() < share / 2:
                metrics = metrics | {name: metrics[name] * factor for name in names if name in metrics}
        run.append(metrics)
    return run


def sessions_lost(share: float, cases: list[Case], rng: random.Random) -> Run:
    """A question with evidence in a lost session is scored again without that session's turns."""
    lost: dict[str, set[str]] = collections.defaultdict(set)
    for history, session in dict.fromkeys(
        (case.question.history, s) for case in cases for s in case.row.evidence_sessions
    ):
        if rng.random() < share:
            lost[history].add(session)
    return [
        measure(case, frozenset(lost[case.question.history].intersection(case.row.evidence_sessions))) for case in cases
    ]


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


def as_baseline(questions: tuple[Scored, ...]) -> Baseline:
    of_answers, secondary = frozenset(ANSWERS), frozenset(ADDED)
    return Baseline("locomo", "simulated", "complete", questions, GATED, {}, {}, of_answers, secondary=secondary)


def scores_the_same(run: Run, again: Run, cases: list[Case], histories: set[str]) -> bool:
    """Whether a repeat of these histories reproduces their searches. It asks for no answer."""
    pairs = ((one, other) for case, one, other in zip(cases, run, again, strict=True) if case.row.history in histories)
    return all(one.get(name) == other.get(name) for one, other in pairs for name in (*RETRIEVAL, FOUND, *ADDED))


def simulate(scenario: Scenario, cases: list[Case], runs: int) -> list[float]:
    """The shares of runs failed by the gate, and by a bare threshold on the main overall scores."""
    rng, settings, failed = random.Random(scenario.name), GateSettings(Path()), [0, 0]
    first = set(small_part([case.row for case in cases]))
    for _ in range(runs):
        before, after = scenario.chance(cases, rng), scenario.chance(cases, rng)
        unharmed = list(after)
        for name, points in scenario.harm:
            shift(after, cases, name, points, rng)
        old, new = (as_baseline(tuple(map(as_scored, cases, run))) for run in (before, after))
        if scenario.repeated and scores_the_same(before, scenario.chance(cases, rng), cases, first):
            old = replace(old, varies=False)
            if fallen := doubtful_histories(new, functools.partial(against, baseline=old, settings=settings)):
                # The harm is the same in every run, so only chance can make the repeat differ.
                new = replace(new, loss_repeats=scores_the_same(unharmed, scenario.chance(cases, rng), cases, fallen))
        decision = against(new, old, settings)
        main = [each for each in decision.findings if each.slice == OVERALL and each.metric not in ADDED]
        failed[0] += decision.failed
        failed[1] += any(finding.delta < -DEFAULT_THRESHOLD for finding in main)
    return [number / runs for number in failed]


def scenarios(cases: list[Case]) -> Iterator[Scenario]:
    usual, slight = (functools.partial(questions_differ, share) for share in (0.05, 0.01))
    patchy = functools.partial(sessions_lost, 0.05)
    printed = 100 * detectable_drop(as_baseline(tuple(map(untouched, cases))), "recall@10")
    # As many questions either way, so the overall score stays where it was.
    hidden = (("temporal", -5), ("single-hop", 5 * 321 / 841))
    yield Scenario("unchanged, 5% of questions differ", usual, claim=(0, 0.05))
    yield Scenario("2 points lost, 5% of questions differ", usual, ((OVERALL, -2),), (0.85, 1))
    yield Scenario("1 point lost, 5% of questions differ", usual, ((OVERALL, -1),))
    yield Scenario(
        f"the printed {printed:.1f} points lost, 5% of questions differ", usual, ((OVERALL, -printed),), (0.8, 1)
    )
    yield Scenario("5 points of temporal lost and hidden, 5% of questions differ", usual, hidden)
    yield Scenario("unchanged, 1% of questions differ", slight, claim=(0, 0.05))
    yield Scenario("1 point lost, 1% of questions differ", slight, ((OVERALL, -1),))
    yield Scenario("unchanged, 5% of sessions lost", patchy, claim=(0, 0.05))
    yield Scenario("2 points lost, 5% of sessions lost", patchy, ((OVERALL, -2),))
    rare = functools.partial(questions_differ, 0.0005)
    yield Scenario("unchanged, rarely: 0.05% of questions differ", rare, claim=(0, 0.05), repeated=True)
    yield Scenario("0.5 points lost, rarely: 0.05% of questions differ", rare, ((OVERALL, -0.5),), repeated=True)
    # One lost session takes several questions with it, which is enough to fail an exact gate.
    rare_sessions = functools.partial(sessions_lost, 0.002)
    yield Scenario("unchanged, rarely: 0.2% of sessions lost", rare_sessions, claim=(0, 0.05), repeated=True)


def holds(claim: tuple[float, float], share: float, runs: int) -> bool:
    least, most = (2 * math.sqrt(bound * (1 - bound) / runs) for bound in claim)
    return claim[0] - least <= share <= claim[1] + most


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=300, help="simulated runs for each row")
    parser.add_argument("--rows", default="", help="only the rows whose name holds this text")
    arguments = parser.parse_args()
    runs, cases, rows = arguments.runs, list(real_cases()), []
    for scenario in (each for each in scenarios(cases) if arguments.rows in each.name):
        shares = simulate(scenario, cases, runs)
        verdict = "" if scenario.claim is None else "yes" if holds(scenario.claim, shares[0], runs) else "NO"
        rows.append([scenario.name, *(f"{share:.1%}" for share in shares), verdict])
        print(*rows[-1], sep=" | ", file=sys.stderr)
    print(tabulate(rows, ["runs that fail", "the gate", "0.004 overall", "claim holds"], "github"))
    return int(any(row[-1] == "NO" for row in rows))


if __name__ == "__main__":
    sys.exit(main())
