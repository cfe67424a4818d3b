"""A file per outside memory system, and the plain baselines."""
