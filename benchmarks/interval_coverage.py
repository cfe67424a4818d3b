"""How often a 95% interval holds the true score: python benchmarks/interval_coverage.py [--runs N].

Each history draws its own chance of a right answer around the true score, so its questions are related.
"""

import argparse
import random

from tabulate import tabulate

from pytest_memorybench.core.scored import OVERALL, Scored
from pytest_memorybench.scoring.aggregate import aggregate

SHAPES = {
    "2 histories of 50": [50] * 2,
    "3 histories of 15": [15] * 3,
    "10 histories of 80 to 200": [150, 80, 150, 200, 180, 120, 150, 190, 160, 160],
    "9 histories of 2 to 20": [13, 8, 11, 14, 7, 20, 10, 2, 7],
    "60 histories of 1": [1] * 60,
}
# The true score, and the correlation of two questions of one history.
WORLDS = [(0.55, 0.01), (0.55, 0.1), (0.95, 0.01), (0.95, 0.1)]


def coverage(sizes: list[int], truth: float, correlation: float, runs: int) -> float:
    rng, weight, held = random.Random(0), 1 / correlation - 1, 0
    for _ in range(runs):
        chances = [rng.betavariate(truth * weight, (1 - truth) * weight) for _ in sizes]
        questions = [
            Scored(f"{history}-{number}", str(history), "any", "", {"accuracy": float(rng.random() < chance)})
            for history, (size, chance) in enumerate(zip(sizes, chances, strict=True))
            for number in range(size)
        ]
        score = aggregate(questions)[OVERALL]["accuracy"]
        held += score.low is not None and score.high is not None and score.low <= truth <= score.high
    return held / runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000, help="simulated runs for each cell")
    runs = parser.parse_args().runs
    rows = [[name, *(f"{coverage(sizes, *world, runs):.1%}" for world in WORLDS)] for name, sizes in SHAPES.items()]
    print(tabulate(rows, ["score, correlation", *(f"{truth}, {related}" for truth, related in WORLDS)], "github"))


if __name__ == "__main__":
    main()
