"""Putting the data, the style and the scripts into one file that can load nothing else."""

import base64
import hashlib
import html
from collections.abc import Sequence
from importlib import resources
from string import Template

from pytest_memorybench.gate.verdict import Decision
from pytest_memorybench.reports.html.columns import Board
from pytest_memorybench.reports.html.data import page_data
from pytest_memorybench.support.encoding import encode
from pytest_memorybench.support.text import one_line

# They share one scope, in this order.
_SCRIPTS = (
    *("dom", "state", "place", "charts", "diagnosis", "disputes", "verdict", "tiles", "ranking", "scores", "plots"),
    *("memories", "question", "browser", "stores", "runs", "main"),
)
_STYLES = ("page", "overview", "questions", "stores")


def render(boards: Sequence[Board]) -> str:
    return assemble(verdict_lines(boards), _SCRIPTS, page_data(boards))


def assemble(summary: Sequence[str], scripts: Sequence[str], data: object) -> str:
    """A page whose `scripts` draw the data. Without JavaScript it shows `summary`, whose first line is its title."""
    script = "\n".join(_asset(f"{name}.js") for name in scripts)
    style = "\n".join(_asset(f"{name}.css") for name in _STYLES)
    policy = (
        f"default-src 'none'; script-src {_allowed(script)}; style-src {_allowed(style)}; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    lines = [html.escape(line) for line in summary]
    return Template(_asset("page.html")).substitute(
        policy=policy,
        title=lines[0],
        verdicts="".join(f"<li>{line}</li>" for line in lines),
        style=style,
        script=script,
        # Without a "<", nothing in the data can end its element or open a comment.
        data=encode(data).decode("utf-8").replace("<", "\\u003c"),
    )


def verdict_lines(boards: Sequence[Board]) -> list[str]:
    """One for each provider's latest result, failures first."""
    latest = [(board, column) for board in boards for column in board.columns if not column.superseded]
    return [
        one_line(f"{column.result.shown} on {board.name}: {_outcome(column.entry.gate)}")
        for board, column in sorted(latest, key=lambda pair: not pair[1].entry.gate.failed)
    ]


def _outcome(decision: Decision) -> str:
    if decision.failed_anyway:
        return f"failed ({decision.verdict})"
    return "drop accepted" if decision.accepted and not decision.failed else decision.verdict


def _asset(name: str) -> str:
    return (resources.files("pytest_memorybench.reports.html") / "assets" / name).read_text(encoding="utf-8")


def _allowed(inline: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(inline.encode()).digest()).decode()}'"
