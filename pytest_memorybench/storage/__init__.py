"""A run's folder: its manifest and its rows."""
