"""The baseline to beat: keywords, embeddings and what a conversation's shape adds, with no language model."""

from pytest_memorybench.methods.hybrid.method import Hybrid

__all__ = ["Hybrid"]
