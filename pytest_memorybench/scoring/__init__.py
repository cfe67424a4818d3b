"""Retrieval and answer metrics, judges and statistics."""
