"""A file or a folder per outside memory system, and the plain baselines."""
