"""Seeded fault injection: python -m benchmarks.faults [--runs 1000] [--first-seed 0]. Needs POSIX signals.

tests/faults.py and tests/ways_round.py have the faults, and what must hold after each. Exits with 1 if it did not.
"""

import argparse
import signal
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tabulate import tabulate

from tests.faults import KINDS, Stage
from tests.ways_round import WaysRound


def outcome_of(stage: Stage | WaysRound, kind: str, seed: int) -> str:
    try:
        return stage.play(kind, seed)
    except Exception:
        print(f"{kind}, seed {seed}: {traceback.format_exc()}", file=sys.stderr)
        return "wrong"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=4, help="runs at a time; much of each is waiting")
    args = parser.parse_args()
    # A shell's background job ignores Ctrl-C, and so would every run that is to be interrupted.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    kinds = (*KINDS, *WaysRound.KINDS)
    plays = [(kinds[number % len(kinds)], args.first_seed + number // len(kinds)) for number in range(args.runs)]
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(args.jobs) as pool:
        stages = dict.fromkeys(KINDS, Stage(Path(scratch)))
        stages |= dict.fromkeys(WaysRound.KINDS, WaysRound(Path(scratch)))
        counts = Counter(pool.map(lambda play: (play[0], outcome_of(stages[play[0]], *play)), plays))
    outcomes = ("unbroken", "resumed", "caught", "wrong")
    print(tabulate([[kind, *(counts[kind, outcome] for outcome in outcomes)] for kind in kinds], ["fault", *outcomes]))
    return int(any(outcome == "wrong" for _, outcome in counts))


if __name__ == "__main__":
    sys.exit(main())
