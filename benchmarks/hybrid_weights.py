"""Fit the weights of `hybrid` on LoCoMo's first three conversations. The other seven are never opened.

The loss is the cross-entropy of each question's evidence under a softmax over all turns, with a small L2 penalty.
It is convex, so Newton's method finds the same weights every time.
"""

import numpy as np

from pytest_memorybench.datasets.base import DatasetRequest
from pytest_memorybench.datasets.registry import open_dataset
from pytest_memorybench.methods.hybrid import Hybrid

TUNING_HISTORIES = 3
PENALTY = 0.5


def examples():
    """For each question, its signals by name and which turns are its evidence."""
    dataset = open_dataset(DatasetRequest("locomo"))
    for history in map(dataset.load, list(dataset.sizes)[:TUNING_HISTORIES]):
        method = Hybrid("mb-tuning")
        for session in history.sessions:
            method.add(session)
        turns = [turn.id for session in history.sessions for turn in session.turns]
        for question in history.questions:
            if question.evidence and question.in_overall:
                yield method.signals(question.query), np.isin(turns, question.evidence)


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
    found = list(examples())
    fitted = fit([(np.stack(list(signals.values()), axis=1), evidence) for signals, evidence in found])
    print(f"{len(found)} questions")
    for name, weight in zip(found[0][0], fitted, strict=True):
        print(f"{name}_weight = {weight:.1f}")
