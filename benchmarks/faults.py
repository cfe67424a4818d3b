"""Seeded fault injection: python -m benchmarks.faults [--runs 200] [--first-seed 0]. Needs POSIX signals.

tests/faults.py has the faults, and what must hold after each. Exits with 1 if it did not.
"""

import argparse
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tabulate import tabulate

from tests.faults import KINDS, Stage


def outcome_of(stage: Stage, kind: str, seed: int) -> str:
    try:
        return stage.play(kind, seed)
    except AssertionError:
        print(f"{kind}, seed {seed}: {traceback.format_exc()}", file=sys.stderr)
        return "wrong"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=4, help="runs at a time; much of each is waiting")
    args = parser.parse_args()
    plays = [(KINDS[number % len(KINDS)], args.first_seed + number // len(KINDS)) for number in range(args.runs)]
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(args.jobs) as pool:
        stage = Stage(Path(scratch))
        counts = Counter(pool.map(lambda play: (play[0], outcome_of(stage, *play)), plays))
    outcomes = ("unbroken", "resumed", "wrong")
    print(tabulate([[kind, *(counts[kind, outcome] for outcome in outcomes)] for kind in KINDS], ["fault", *outcomes]))
    return int(any(outcome == "wrong" for _, outcome in counts))


if __name__ == "__main__":
    sys.exit(main())
