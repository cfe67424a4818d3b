"""Zep's temporal knowledge graph, after Rasmussen et al., arXiv:2501.13956."""

from pytest_memorybench.methods.temporal_graph.method import TemporalGraph

__all__ = ["TemporalGraph"]
