"""Ranking turns by keywords, embeddings, dates, neighbours and speaker, with no language model."""

from pytest_memorybench.methods.hybrid.method import Hybrid, Hybrid2

__all__ = ["Hybrid", "Hybrid2"]
