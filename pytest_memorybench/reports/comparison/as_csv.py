"""Comparisons for a spreadsheet: a line for each pair, category and metric, or under limits for each result."""

import csv
import io
import unicodedata
from collections.abc import Mapping, Sequence

from pytest_memorybench.gate.differences import ComparisonRecord, Difference
from pytest_memorybench.gate.pairing import Comparisons
from pytest_memorybench.gate.ranking import Ranking, Standing
from pytest_memorybench.support.text import one_line

_NAMES = ("dataset", "provider", "source", "status")
_FIGURES = ("delta", "low", "high", "verdict", "p_value", "contribution", "share", "detectable")
_COSTS = ("context_chars", "search_p50", "search_p95", "ingest_p50", "model_calls", "cached_calls", "model_cost")


def as_csv(found: Comparisons) -> str:
    lines = [_line(pair, row) for pair in found.comparisons for row in pair.differences]
    lines = lines or [_ranked_line(ranking, each) for ranking in found.rankings for each in ranking.standings]
    return csv_text(lines)


def csv_text(lines: Sequence[Mapping[str, object]]) -> str:
    """Lines with the same keys as CSV, in which a spreadsheet runs no text as a formula."""
    text = io.StringIO()
    # Quoted text stays one cell also in a spreadsheet that splits at semicolons.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows([list(line) for line in lines[:1]])
    writer.writerows(map(_cell, line.values()) for line in lines)
    return text.getvalue()


def _line(pair: ComparisonRecord, row: Difference) -> dict[str, object]:
    sides = {"a": pair.a, "b": pair.b}
    return {
        **{f"{side}_{name}": getattr(sides[side], name) for side in sides for name in _NAMES},
        "category": row.slice,
        "metric": row.metric,
        "n": row.a.n,
        "a": row.a.value,
        "b": row.b.value,
        **{name: getattr(row, name) for name in _FIGURES},
        **{f"{side}_{name}": getattr(sides[side], name) for name in _COSTS for side in sides},
        **{name: " ".join(getattr(row, name)) for name in ("won", "lost")},
        "unlike": " ".join(pair.unlike),
        **{f"{side}_mode": sides[side].mode for side in sides},
    }


def _ranked_line(ranking: Ranking, standing: Standing) -> dict[str, object]:
    return {
        "dataset": ranking.dataset,
        **{name: getattr(standing, name) for name in ("provider", "source", "rank", "unbeaten")},
        "metric": ranking.metric,
        **{name: getattr(standing.score, name) for name in ("n", "value", "low", "high")},
        "context_tokens": standing.context_tokens,
        **{name: getattr(standing.costs, name) for name in _COSTS[1:]},
        "outside": ", ".join(standing.broken_limits),
        "mode": standing.mode,
    }


def _cell(value: object) -> object:
    if isinstance(value, float):
        return round(value, 6) + 0.0
    if not isinstance(value, str):
        return value
    text = one_line(value)
    return f"'{text}" if unicodedata.normalize("NFKC", text[:1]).startswith(("=", "+", "-", "@")) else text
