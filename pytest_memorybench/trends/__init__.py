"""Scores over time: `memorybench trend`."""
