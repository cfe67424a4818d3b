"""Memora, after the paper arXiv:2602.03315."""

from pytest_memorybench.methods.memora.method import Memora

__all__ = ["Memora"]
