"""Reimplementations of published memory methods."""
