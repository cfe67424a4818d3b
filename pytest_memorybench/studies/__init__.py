"""Experiments that ingest each history many times over, and so have tables in place of a baseline."""
