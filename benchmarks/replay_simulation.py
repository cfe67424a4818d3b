"""The exact gate and early stopping, in simulation: python -m benchmarks.replay_simulation [--runs N].

The questions, the noise and the drops are those of `gate_simulation`, with 5% of the questions differing between two
draws of the model. Exits with 1 if a claim does not hold.
"""

import argparse
import random
import statistics
import sys
from dataclasses import replace
from pathlib import Path

from benchmarks.gate_simulation import as_baseline, as_scored, holds, questions_differ, real_cases, shift
from pytest_memorybench.core.scored import OVERALL, Result
from pytest_memorybench.engine.early_stop import look_sizes
from pytest_memorybench.gate.decide import against
from pytest_memorybench.gate.early import early_findings
from pytest_memorybench.gate.settings import GateSettings
from pytest_memorybench.gate.stored import Baseline
from pytest_memorybench.gate.verdict import Verdict

NOISE = 0.05
SETTINGS = GateSettings(Path())


def result_of(cases, run, alone: bool = False) -> Baseline:
    """With `alone`, each question is a history of its own."""
    questions = map(as_scored, cases, run)
    return as_baseline(tuple(replace(q, history=q.id, cluster=q.id) if alone else q for q in questions))


def fails_under_replay(cases, rng: random.Random, points: float) -> bool:
    """The run gets the baseline's replies, and so its draw, and then loses these points in its search."""
    recorded = questions_differ(NOISE, cases, rng)
    changed = list(recorded)
    shift(changed, cases, OVERALL, -points, rng)
    replies = {case.row.history: "the same" for case in cases}
    before, after = (replace(result_of(cases, run), replies=replies) for run in (recorded, changed))
    return against(after, before, SETTINGS).failed


def stops_after(cases, rng: random.Random, points: float, alone: bool) -> tuple[int, bool]:
    """How many histories a new draw takes, and whether it fails."""
    old, new = (questions_differ(NOISE, cases, rng) for _ in range(2))
    shift(new, cases, OVERALL, -points, rng)
    before, after = result_of(cases, old, alone), result_of(cases, new, alone)
    order = sorted({question.history for question in after.questions})
    rng.shuffle(order)
    for size in look_sizes(len(order)):
        first = set(order[:size])
        seen: Result = replace(after, questions=[q for q in after.questions if q.history in first])
        if any(finding.verdict == Verdict.REGRESSION for finding in early_findings(seen, before, {})):
            return size, True
    return len(order), against(replace(after, looked_early=True), before, SETTINGS).failed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400, help="for the false alarms; a quarter as many for the rest")
    runs, cases, rng, held = parser.parse_args().runs, list(real_cases()), random.Random(0), []
    for points in (0, 1):
        failed = statistics.fmean(fails_under_replay(cases, rng, points) for _ in range(runs // 4))
        print(f"Replayed, {points} points lost: {failed:.1%} fail", flush=True)
        held.append(failed == points)
    single = rng.sample([case for case in cases if case.question.evidence and case.row.in_overall], 500)
    for name, chosen, alone, most in (("LoCoMo", cases, False, 3), ("500 histories", single, True, 500 / 3)):
        alarms = statistics.fmean(stops_after(chosen, rng, 0, alone)[1] for _ in range(runs))
        median = statistics.median(stops_after(chosen, rng, 10, alone)[0] for _ in range(runs // 4))
        print(f"{name}: {alarms:.1%} false alarms; 10 points lost stop after {median:g} at the median", flush=True)
        held += [holds((0, 0.05), alarms, runs), median <= most]
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
