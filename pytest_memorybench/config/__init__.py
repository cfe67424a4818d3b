"""The table of options, and the settings that are read through it."""
