"""The dataclasses, errors and small helpers that every layer shares: the standard library only."""
