"""What the plugin writes to pytest's terminal, and the verdicts that it adds as tests."""

import contextlib
import warnings
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

import pytest

from pytest_memorybench.reports.layout import Block, Folded, Heading, as_text
from pytest_memorybench.support.text import one_line


def show_progress(config: pytest.Config, text: str, captured: bool) -> None:
    """Write a progress line. `captured` says that a test may be running here, with its output held back."""
    terminal: Any = config.pluginmanager.get_plugin("terminalreporter")
    capture: Any = config.pluginmanager.get_plugin("capturemanager")
    if terminal is None or config.option.verbose < -1:
        return
    with capture.global_and_fixture_disabled() if capture and captured else contextlib.nullcontext():
        terminal.ensure_newline()
        if config.get_terminal_writer().width_of_current_line:
            terminal.line("")
        terminal.line(f"memorybench: {one_line(text)}")
        terminal.flush()


def show_blocks(terminal: Any, blocks: Iterable[Block]) -> None:
    folded = False
    for block in blocks:
        if isinstance(block, Folded) and terminal.verbosity > 0:
            terminal.write_sep("-", one_line(block.title))
            show_blocks(terminal, block.blocks)
        elif isinstance(block, Folded):
            if not folded:
                terminal.line("The tables are in the run's summary.md, and here with -v.")
            folded = True
        elif isinstance(block, Heading):
            terminal.write_sep("=", as_text(block), bold=True, red=block.failed)
        else:
            terminal.line(as_text(block, max(terminal.config.get_terminal_writer().fullwidth, 100)))


def show_misses(terminal: Any) -> None:
    """List the misses under `-rx`, as pytest lists expected failures."""
    misses = terminal.stats.get("missed", ())
    if misses and terminal.hasopt("x"):
        terminal.write_sep("=", "MISSES")
        for report in misses:
            terminal.write_sep("_", report.head_line)
            terminal.line(report.wasxfail)


def hush_other_plugins(config: pytest.Config) -> None:
    """Silence other plugins' summaries and warnings after a usage error, where they would bury its message."""
    terminal: Any = config.pluginmanager.get_plugin("terminalreporter")
    if terminal is not None and not terminal.stats.keys() & {"error", "failed"}:
        # --no-summary would silence only pytest's own part.
        hooks: Any = config.hook
        hooks.pytest_terminal_summary = lambda **arguments: None
        terminal.stats.pop("warnings", None)
        # pytest restores the filters when the hook that calls this ends.
        warnings.simplefilter("ignore")


class _Failure:
    """What pytest reads off a failure: `str` for JUnit's file, and the rest for the terminal."""

    def __init__(self, text: str, short: str) -> None:
        self._text = text
        self.reprcrash = SimpleNamespace(message=short)

    def __str__(self) -> str:
        return self._text

    def toterminal(self, writer: Any) -> None:
        writer.line(self.reprcrash.message)


def report_verdict(session: pytest.Session, path: str, name: str, outcome: str, text: str, short: str = "") -> None:
    """Report a test that was never collected, so that the exit code, the terminal and JUnit's file all count it.

    The terminal ends with the run's summary, so for a failure it shows `short` in place of the text.
    """
    hook = session.config.hook
    nodeid, location = f"{path}::{name}", (path, None, name)
    failure = _Failure(text, one_line(short)) if short else text
    longrepr: Any = {"passed": None, "failed": failure, "skipped": (path, 0, text)}[outcome]
    session.testscollected += 1
    hook.pytest_runtest_logstart(nodeid=nodeid, location=location)
    for when in ("setup", "call", "teardown"):
        result: Any = (outcome, longrepr) if when == "call" else ("passed", None)
        hook.pytest_runtest_logreport(report=pytest.TestReport(nodeid, location, {}, result[0], result[1], when))
    hook.pytest_runtest_logfinish(nodeid=nodeid, location=location)
