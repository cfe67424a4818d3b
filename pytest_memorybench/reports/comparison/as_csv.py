"""Comparisons for a spreadsheet: a line for each pair, category and metric."""

import csv
import io
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from pytest_memorybench.core.text import one_line

_NAMES = ("dataset", "provider", "source", "status")
_FIGURES = ("delta", "low", "high", "verdict", "p_value", "contribution", "share", "detectable")
_COSTS = ("context_chars", "search_p50", "search_p95", "ingest_p50", "model_calls", "cached_calls", "model_cost")


def as_csv(comparisons: Sequence[Mapping[str, Any]]) -> str:
    lines = [_line(pair, row) for pair in comparisons for row in pair["differences"]]
    text = io.StringIO()
    # Quoted text stays one cell also in a spreadsheet that splits at semicolons.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows([list(line) for line in lines[:1]])
    writer.writerows(map(_cell, line.values()) for line in lines)
    return text.getvalue()


def _line(pair: Mapping[str, Any], row: Mapping[str, Any]) -> dict[str, object]:
    return {
        **{f"{side}_{name}": pair[side][name] for side in "ab" for name in _NAMES},
        "category": row["slice"],
        "metric": row["metric"],
        "n": row["a"]["n"],
        **{side: row[side]["value"] for side in "ab"},
        **{name: row[name] for name in _FIGURES},
        **{f"{side}_{name}": pair[side][name] for name in _COSTS for side in "ab"},
        **{name: " ".join(row[name]) for name in ("won", "lost")},
        "unlike": " ".join(pair["unlike"]),
    }


def _cell(value: object) -> object:
    if isinstance(value, float):
        return round(value, 6) + 0.0
    if not isinstance(value, str):
        return value
    text = one_line(value)
    return f"'{text}" if unicodedata.normalize("NFKC", text[:1]).startswith(("=", "+", "-", "@")) else text
