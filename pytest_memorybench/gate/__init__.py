"""Baselines, the paired comparison with them, and verdicts."""
