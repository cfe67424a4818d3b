"""Nemori, after Nan et al., "Nemori: Self-Organizing Agent Memory Inspired by Cognitive Science" (2025)."""

from pytest_memorybench.methods.nemori.method import Nemori

__all__ = ["Nemori"]
