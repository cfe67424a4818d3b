"""The tables, plots and files of the forgetting and efficiency suites."""
