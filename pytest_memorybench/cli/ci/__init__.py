"""What the GitHub action runs: `python -m pytest_memorybench.cli.ci`. Projects hold copies that pass its flags."""
