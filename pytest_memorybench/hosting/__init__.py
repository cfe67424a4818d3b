"""Finding a provider, and calling it with time limits, in this process or another."""
