"""What the plugin writes to pytest's terminal, and the verdicts that it adds as tests."""

import contextlib
from collections.abc import Iterable
from typing import Any

import pytest

from pytest_memorybench.core.text import one_line
from pytest_memorybench.reports.layout import Block, Heading, as_text


def show_progress(config: pytest.Config, text: str, captured: bool) -> None:
    """`captured` says that a test may be running in this process, so that its output is being held back."""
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
    for block in blocks:
        if isinstance(block, Heading):
            terminal.write_sep("=", as_text(block), bold=True, red=block.failed)
        else:
            terminal.line(as_text(block, max(terminal.config.get_terminal_writer().fullwidth, 100)))


def show_misses(terminal: Any) -> None:
    """Under `-rx`, as for an expected failure."""
    misses = terminal.stats.get("missed", ())
    if misses and terminal.hasopt("x"):
        terminal.write_sep("=", "MISSES")
        for report in misses:
            terminal.write_sep("_", report.head_line)
            terminal.line(report.wasxfail)


def report_verdict(session: pytest.Session, path: str, name: str, outcome: str, text: str) -> None:
    """Report a test that was never collected, so that the exit code, the terminal and JUnit's file all count it."""
    hook = session.config.hook
    nodeid, location = f"{path}::{name}", (path, None, name)
    longrepr: Any = {"passed": None, "failed": text, "skipped": (path, 0, text)}[outcome]
    session.testscollected += 1
    hook.pytest_runtest_logstart(nodeid=nodeid, location=location)
    for when in ("setup", "call", "teardown"):
        result: Any = (outcome, longrepr) if when == "call" else ("passed", None)
        hook.pytest_runtest_logreport(report=pytest.TestReport(nodeid, location, {}, result[0], result[1], when))
    hook.pytest_runtest_logfinish(nodeid=nodeid, location=location)
