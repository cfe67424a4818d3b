"""A file per dataset format, and what they share: download, sampling, generation."""

from pytest_memorybench.core.question import History, Question, ScoringRules

# What a package needs, beside `Session` and `Turn`, to add a dataset.
__all__ = ["History", "Question", "ScoringRules"]
