"""`summary.json`: a run's scores, verdicts, latency and cost. Every other report is drawn from it."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from pytest_memorybench.core.scored import Result
from pytest_memorybench.gate.verdict import Verdict
from pytest_memorybench.reports.comparison.data import Side, compared, pairs_within
from pytest_memorybench.reports.warnings import warnings_for
from pytest_memorybench.runs.manifest import Subject
from pytest_memorybench.runs.rows import RUN_FORMAT, Row
from pytest_memorybench.runs.saved import SavedRun
from pytest_memorybench.scoring.aggregate import aggregate

Summary = dict[str, Any]


def summarize(
    run: SavedRun, results: Sequence[Result], verdicts: Sequence[Verdict], thresholds: Mapping[str, float] | None = None
) -> Summary:
    entries = zip(run.manifest.results, results, verdicts, strict=True)
    return {
        "format": RUN_FORMAT,
        "results": [_entry(run, subject, result, verdict) for subject, result, verdict in entries],
        "comparisons": _comparisons(run, results, thresholds or {}),
        "notes": list(run.manifest.notes),
    }


def side_of(run: SavedRun, subject: Subject, result: Result, source: str | None = None) -> Side:
    return Side(result, source, latency_of(run, subject), subject.spending)


def latency_of(run: SavedRun, subject: Subject) -> dict[str, Any]:
    searches, ingests = search_seconds(run.rows_of(subject)), ingest_seconds(subject)
    return {
        "search_p50": percentile(searches, 50),
        "search_p95": percentile(searches, 95),
        "searches": len(searches),
        "ingest_total": sum(ingests) if ingests else None,
        "ingest_p50": percentile(ingests, 50),
        "ingests": len(ingests),
        "workers": run.manifest.workers,
    }


def search_seconds(rows: Sequence[Row]) -> list[float]:
    return [row.timings["search"] for row in rows if "search" in row.timings]


def ingest_seconds(subject: Subject) -> list[float]:
    return [record.ingest_seconds for record in subject.histories.values() if record.ingest_seconds is not None]


def percentile(values: Sequence[float], percent: int) -> float | None:
    """Interpolated between the two nearest values."""
    if len(values) < 2:
        return values[0] if values else None
    return statistics.quantiles(values, n=100, method="inclusive")[percent - 1]


def _comparisons(run: SavedRun, results: Sequence[Result], thresholds: Mapping[str, float]) -> list[dict[str, Any]]:
    # Shards are compared once they are merged.
    if len(results) < 2 or run.manifest.shard:
        return []
    sides = [side_of(run, subject, result) for subject, result in zip(run.manifest.results, results, strict=True)]
    return [pair for a, b in pairs_within(sides) if (pair := compared(a, b, thresholds))["differences"]]


def _entry(run: SavedRun, subject: Subject, result: Result, verdict: Verdict) -> dict[str, Any]:
    rows = run.rows_of(subject)
    counters: Counter[str] = Counter()
    for record in subject.histories.values():
        counters.update(record.counters)
    return {
        "dataset": subject.dataset,
        "provider": subject.provider,
        "status": subject.status,
        **({"reason": subject.reason} if subject.reason else {}),
        "questions": {
            "dataset": subject.data.total,
            "selected": len(subject.questions),
            "repeats": run.manifest.repeats,
            "ok": sum(row.status == "ok" for row in rows),
            "errors": sum(row.status == "error" for row in rows),
        },
        "gated": list(result.gated),
        "scores": {
            name: {metric: asdict(score) for metric, score in scores.items()}
            for name, scores in aggregate(result.questions).items()
        },
        "gate": {
            "verdict": verdict.verdict,
            "failed": verdict.failed,
            "findings": [vars(finding) for finding in verdict.findings],
            "messages": list(verdict.messages),
        },
        "noise": result.noise,
        "latency": latency_of(run, subject),
        "answers": subject.answers,
        "causes": _causes(rows),
        "contexts_cut": sum(row.cut > 0 for row in rows),
        "spending": [asdict(spend) for spend in subject.spending],
        "counters": dict(counters),
        "warnings": [*warnings_for(rows, counters, run.manifest.k), *subject.warnings],
    }


def _causes(rows: Sequence[Row]) -> Mapping[str, Mapping[str, int]]:
    causes: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        if row.cause:
            causes[row.category][row.cause] += 1
    return {category: dict(causes[category]) for category in sorted(causes)}
