"""The fixture `efficiency`, and the hooks that check its flags and print its tables."""

from pytest_memorybench.plugin.studies import efficiency, pytest_generate_tests, pytest_terminal_summary

__all__ = ["efficiency", "pytest_generate_tests", "pytest_terminal_summary"]
