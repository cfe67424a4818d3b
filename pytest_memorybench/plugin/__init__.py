"""pytest's hooks and fixtures. Only `entry` is loaded until a benchmark is asked for."""
