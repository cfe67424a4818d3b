"""Everything that the page shows, as the JSON that its scripts read."""

import shlex
from collections.abc import Sequence
from typing import Any

from pytest_memorybench import __version__
from pytest_memorybench.reports.html.changes import comparisons, setup, setup_changes
from pytest_memorybench.reports.html.columns import Board, Column
from pytest_memorybench.reports.html.plots import (
    history_scores,
    percentiles,
    recall_curves,
    system_cost,
)
from pytest_memorybench.reports.html.questions import Found, Library
from pytest_memorybench.reports.summary import search_seconds
from pytest_memorybench.runs.encoding import encode
from pytest_memorybench.runs.rows import are_traceable
from pytest_memorybench.scoring.aggregate import is_count, lower_is_better
from pytest_memorybench.scoring.retrieval import CHARS_PER_TOKEN, is_of_retrieval, needs_tracing

# Texts are cut to keep the data under this, though they always get the second amount.
_DATA_BYTES = 9_500_000
_TEXT_BYTES = 3_000_000


def page_data(boards: Sequence[Board]) -> dict[str, Any]:
    library = Library()
    data: dict[str, Any] = {
        "format": 1,
        "version": __version__,
        "chars_per_token": CHARS_PER_TOKEN,
        "boards": [_board(board, library) for board in boards],
        "memories": list(library.memories.numbers),
    }
    data["texts"], data["cut"] = library.texts.within(max(_DATA_BYTES - len(encode(data)), _TEXT_BYTES))
    return data


def _board(board: Board, library: Library) -> dict[str, Any]:
    questions, found = library.read(board)
    latest_first = board.columns[::-1]
    scores = [column.entry["scores"] for column in latest_first]
    gated = dict.fromkeys(metric for column in latest_first for metric in column.result.gated)
    measured = {metric for by_slice in scores for by_metric in by_slice.values() for metric in by_metric}
    metrics = [*gated, *sorted(measured - gated.keys())]
    record = latest_first[0].subject.data
    return {
        "name": board.name,
        "licence": record.licence,
        "shareable": record.shareable,
        "slices": list(
            dict.fromkeys([*(name for s in scores for name in s), *(n for q in questions for n in q["slices"])])
        ),
        "metrics": [
            {"name": name, "gated": name in gated, "count": is_count(name), "lower": lower_is_better(name)}
            for name in metrics
        ],
        "questions": questions,
        "columns": [
            _column(column, board, rows, metrics) | {"outcomes": [rows.outcomes.get(q["id"]) for q in questions]}
            for column, rows in zip(board.columns, found, strict=True)
        ],
    }


def _column(column: Column, board: Board, found: Found, metrics: Sequence[str]) -> dict[str, Any]:
    manifest, result, verdict = column.run.manifest, column.result, column.verdict
    kept = ("provider", "status", "questions", "gated", "scores", "latency", "causes", "spending", "warnings")
    traceable = are_traceable(column.rows)
    return {name: column.entry[name] for name in kept} | {
        "label": column.label,
        "superseded": column.superseded,
        "verdict": verdict.verdict,
        "failed": verdict.failed,
        "reason": result.reason,
        "messages": verdict.messages,
        "traceable": traceable,
        "absent": {metric: _why_absent(metric, column, traceable) for metric in metrics},
        "comparisons": comparisons(column, board),
        "changes": setup_changes(column),
        "curves": recall_curves(result.questions, found.reaches, manifest.k),
        "percentiles": percentiles(search_seconds(column.rows)),
        "cost": system_cost(column.subject.spending),
        "histories": history_scores(result.questions, result.gated),
        "run": {
            "folder": column.run.folder.path.resolve().name,
            "started": manifest.started.isoformat(" ", "minutes").replace("+00:00", " UTC"),
            "command": shlex.join(manifest.command),
            "data": column.subject.data.data_hash,
            "setup": list(setup(column)),
            "notes": manifest.notes,
        },
    }


def _why_absent(metric: str, column: Column, traceable: bool) -> str:
    """What to say wherever the column has no score for the metric."""
    if not column.result.questions:
        return "nothing was measured"
    if needs_tracing(metric) and not traceable:
        return "the memories cannot be traced to turns"
    if column.result.answers is None and metric in column.result.answer_metrics:
        return "the run has no answers"
    if is_of_retrieval(metric) and not column.entry["latency"]["searches"]:
        return "the run has no searches"
    return "no question here has this metric"
