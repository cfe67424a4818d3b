"""Giving a command some of the run's flags, and reading them together with pyproject.toml."""

import argparse
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pytest_memorybench.runs import flags
from pytest_memorybench.runs.settings import Settings, project_root, read_table, resolve

PROVIDER_FLAGS = ("provider", "option", "timeout", "rate-limit")
DATA_FLAGS = ("data", "variant", "data-option")
JUDGE_FLAGS = ("judge", "rubric", "votes", "prompts")
SPENDING_FLAGS = ("concurrency", "no-cache", "max-cost", "max-calls")
GATE_FLAGS = ("snapshot-dir", "update-snapshots", "noise-threshold", "fail-on", "baseline-ref", "accept-drop")


def add_flags(parser: argparse.ArgumentParser, *names: str) -> None:
    for name in names:
        parser.add_argument(f"--{name}", **flags.argument(name))


def settings_from(args: argparse.Namespace) -> Settings:
    root = project_root(Path.cwd())
    return resolve(flags.given(args), read_table(root), root, Path.cwd())


def comma_separated(values: Iterable[str] | None) -> list[str]:
    """The distinct names of a flag that may be repeated, and takes several by comma."""
    return list(dict.fromkeys(name for value in values or () for name in value.split(",")))


def show_summary(summary: Mapping[str, Any], folder: Path) -> int:
    """Print a run's summary, and return the exit code that it calls for."""
    from pytest_memorybench.reports.layout import as_text
    from pytest_memorybench.reports.results import summary_blocks

    for block in (*summary_blocks(dict(summary)), f"Run folder: {folder}"):
        print(as_text(block))
    return int(any(result["gate"]["failed"] for result in summary["results"]))
