"""Results side by side, paired by question."""
