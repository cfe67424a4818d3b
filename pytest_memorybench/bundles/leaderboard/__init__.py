"""Published results, ranked where they compare."""
