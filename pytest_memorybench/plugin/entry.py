"""Loaded by every pytest run."""
