"""Fit the weights of `hybrid` or `hybrid-2`.

    python benchmarks/hybrid_weights.py hybrid-2

Both use LoCoMo's first three conversations, and `hybrid-2` also four synthetic histories of each of two seeds. No
other history is opened.

The loss is the cross-entropy of each question's evidence under a softmax over all turns, with a small L2 penalty.
It is convex, so Newton's method finds the same weights every time.
"""

import argparse
from pathlib import Path

import numpy as np

from pytest_memorybench.config.settings import Settings
from pytest_memorybench.core.steps import steps_of
from pytest_memorybench.datasets.base import DatasetRequest
from pytest_memorybench.datasets.registry import open_dataset
from pytest_memorybench.engine.workbench import Workbench
from pytest_memorybench.hosting.registry import find_provider
from pytest_memorybench.models.runtime import Runtime

PENALTY = 0.5
LOCOMO = [(DatasetRequest("locomo"), 3)]
SYNTHETIC = [(DatasetRequest("synthetic", options={"seed": seed}), 4) for seed in (1001, 1002)]
# Each method's datasets, with the number of leading histories that it is fitted on.
TUNING = {"hybrid": LOCOMO, "hybrid-2": LOCOMO + SYNTHETIC}


def examples(name, request, histories):
    """For each question, its signals by name and which turns are its evidence."""
    dataset, settings = open_dataset(request), Settings(Path(), Path())
    with Workbench(settings, Runtime()) as bench:
        for history in map(dataset.load, list(dataset.sizes)[:histories]):
            turns = [turn.id for session in history.sessions for turn in session.turns]
            with bench.opened(find_provider(name, settings)) as provider:
                for questions in provider.walk(steps_of(history)):
                    for question in questions:
                        if question.evidence and question.in_overall:
                            yield provider.handle.instance.signals(question.query), np.isin(turns, question.evidence)


def fit(cases):
    size = cases[0][0].shape[1]
    weights = np.zeros(size)
    for _ in range(100):
        gradient, curvature = PENALTY * weights, PENALTY * np.eye(size)
        for signals, evidence in cases:
            scores = signals @ weights
            chances = np.exp(scores - scores.max())
            chances /= chances.sum()
            expected = chances @ signals
            gradient += expected - signals[evidence].mean(axis=0)
            curvature += (signals.T * chances) @ signals - np.outer(expected, expected)
        step = np.linalg.solve(curvature, gradient)
        weights -= step / max(1.0, np.linalg.norm(step))
        if np.linalg.norm(step) < 1e-6:
            return weights
    raise SystemExit("The fit did not converge.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("method", choices=TUNING, nargs="?", default="hybrid")
    method = parser.parse_args().method
    found = [example for request, histories in TUNING[method] for example in examples(method, request, histories)]
    fitted = fit([(np.stack(list(signals.values()), axis=1), evidence) for signals, evidence in found])
    print(f"{len(found)} questions")
    for name, weight in zip(found[0][0], fitted, strict=True):
        print(f"{name}_weight = {weight:.1f}")
