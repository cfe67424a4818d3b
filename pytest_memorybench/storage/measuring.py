"""Metrics that a run's rows do not store, such as `recall@3`, computed from the results that they do."""

from collections.abc import Iterable
from dataclasses import replace

import msgspec

from pytest_memorybench.scoring.metrics import check_metric, measurable, measure_named, metric_named
from pytest_memorybench.storage.saved import SavedRun


def with_metrics(run: SavedRun, names: Iterable[str]) -> SavedRun:
    """The same run, with the named retrieval metrics in its rows. Raises `UsageError` for a depth past its k."""
    results = {result.key: result for result in run.manifest.results}
    k = max((result.k for result in results.values()), default=run.manifest.k)
    wanted = [check_metric(name, k).name for name in dict.fromkeys(names) if metric_named(name).of_retrieval]
    missing = {
        key: [name for name in measurable(wanted, result.k) if name not in result.metrics]
        for key, result in results.items()
    }
    if not any(missing.values()):
        return run
    rows = dict(run.rows)
    for row in run.full_rows():
        if row.metrics and row.question and row.tracing and missing[row.result_key]:
            search = row.search(results[row.result_key].data.rules)
            added = measure_named(missing[row.result_key], search, traceable=not row.tracing.withheld)
            rows[row.key] = msgspec.structs.replace(rows[row.key], metrics=added | row.metrics)
    return replace(run, rows=rows)
