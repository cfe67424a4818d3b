"""Giving a command some of the run's flags, and reading them together with pyproject.toml."""

import argparse
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_memorybench.config.options import OPTIONS, given
from pytest_memorybench.config.settings import Settings, settings_here
from pytest_memorybench.config.values import pairs
from pytest_memorybench.support.decoding import encoding_in
from pytest_memorybench.support.errors import unknown_name
from pytest_memorybench.support.text import show_progress

if TYPE_CHECKING:
    from pytest_memorybench.gate.summary import Summary
    from pytest_memorybench.owner import Owner


def add_flags(parser: argparse.ArgumentParser, *names: str) -> None:
    for name in names:
        parser.add_argument(f"--{name}", **OPTIONS[name].argument())


def settings_from(args: argparse.Namespace) -> Settings:
    return settings_here(given(args))


def encoding_from(args: argparse.Namespace) -> str | None:
    """The data option `encoding`, for a command that reads a user's file and takes no other data option."""
    return encoding_in(data_options_from(args, ["encoding"]))


def data_options_from(args: argparse.Namespace, known: Collection[str]) -> Mapping[str, Any]:
    """The data options. Only the `known` may be typed, but pyproject.toml may have others, for its suites."""
    options = settings_from(args).data_option
    for name in pairs(given(args).get("data-option", {})).keys() - set(known):
        raise unknown_name("data option", name, known)
    return options


def comma_separated(values: Iterable[str] | None) -> list[str]:
    """The distinct names of a flag that may be repeated, and takes several by comma."""
    return list(dict.fromkeys(name for value in values or () for name in value.split(",")))


def owner_of(args: argparse.Namespace) -> "Owner":
    """The owner of what this command measures and spends."""
    from pytest_memorybench.config.request import typed_request
    from pytest_memorybench.owner import Owner

    return Owner(settings_from(args), typed_request(["memorybench", *args.arguments], given(args)), show_progress)


def show_ending(owner: "Owner", summary: "Summary", folder: Path) -> int:
    """Print a run's summary, and return the exit code that it calls for."""
    from pytest_memorybench.reports.layout import as_text

    for block in owner.closing_blocks(summary, folder):
        print(as_text(block))
    return int(summary.failed)


def show_spending(owner: "Owner") -> None:
    for sentence in owner.spending_note():
        print(sentence)
