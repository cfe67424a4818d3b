"""A board's ranking, in the words and figures that the terminal has for it."""

from dataclasses import replace
from typing import Any

from pytest_memorybench.gate.pairing import rankings_of
from pytest_memorybench.reports.comparison.ranking import ranking_blocks
from pytest_memorybench.reports.html.columns import Board
from pytest_memorybench.reports.layout import Heading, Table


def ranking_of(board: Board) -> dict[str, Any] | None:
    """None unless the board has more than two results, and one of them can be ranked."""
    rankings = rankings_of([replace(column.result, provider=column.label) for column in board.columns])
    if not rankings:
        return None
    (ranking,) = rankings
    heading, table, *sentences = ranking_blocks(ranking)
    assert isinstance(heading, Heading) and isinstance(table, Table)
    labels = [column.label for column in board.columns]
    return {
        "title": heading.text,
        "metric": ranking.metric,
        "headers": table.headers,
        "align": table.align,
        "rows": [
            {"column": labels.index(each.provider), "score": each.score, "unbeaten": each.unbeaten, "cells": cells}
            for each, cells in zip(ranking.standings, table.rows, strict=True)
        ],
        "sentences": sentences,
    }
