"""The fixture `forgetting`, and the hooks that check its flags and print its tables."""

from pytest_memorybench.plugin.studies import forgetting, pytest_generate_tests, pytest_terminal_summary

__all__ = ["forgetting", "pytest_generate_tests", "pytest_terminal_summary"]
