"""MemoryOS, after Kang et al., "Memory OS of AI Agent" (2025)."""

from pytest_memorybench.methods.memoryos.method import MemoryOS

__all__ = ["MemoryOS"]
