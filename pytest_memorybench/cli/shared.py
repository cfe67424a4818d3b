"""Giving a command some of the run's flags, and reading them together with pyproject.toml."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_memorybench.config.options import OPTIONS, given
from pytest_memorybench.config.settings import Settings, settings_here
from pytest_memorybench.config.values import pairs
from pytest_memorybench.support.decoding import encoding_in
from pytest_memorybench.support.errors import unknown_name

if TYPE_CHECKING:
    from pytest_memorybench.gate.summary import Summary

PROVIDER_FLAGS = ("provider", "option", "timeout", "rate-limit")
DATA_FLAGS = ("data", "variant", "data-option")
JUDGE_FLAGS = ("judge", "rubric", "votes", "prompts")
SPENDING_FLAGS = ("concurrency", "no-cache", "max-cost", "max-calls")
GATE_FLAGS = ("snapshot-dir", "update-snapshots", "gate", "noise-threshold", "fail-on", "baseline-ref", "accept-drop")


def add_flags(parser: argparse.ArgumentParser, *names: str) -> None:
    for name in names:
        parser.add_argument(f"--{name}", **OPTIONS[name].argument())


def settings_from(args: argparse.Namespace) -> Settings:
    return settings_here(given(args))


def encoding_from(args: argparse.Namespace) -> str | None:
    """The data option `encoding`, for a command that reads a user's file and takes no other data option."""
    options = settings_from(args).data_option
    for name in pairs(given(args).get("data-option", {})).keys() - {"encoding"}:
        raise unknown_name("data option", name, ["encoding"])
    return encoding_in(options)


def comma_separated(values: Iterable[str] | None) -> list[str]:
    """The distinct names of a flag that may be repeated, and takes several by comma."""
    return list(dict.fromkeys(name for value in values or () for name in value.split(",")))


def show_summary(summary: "Summary", folder: Path) -> int:
    """Print a run's summary, and return the exit code that it calls for."""
    from pytest_memorybench.reports.layout import as_text
    from pytest_memorybench.reports.results import summary_blocks

    for block in (*summary_blocks(summary), f"Run folder: {folder}"):
        print(as_text(block))
    return int(summary.failed)
