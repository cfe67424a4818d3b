"""The bridge to pytest-benchmark, and the gate on latency.

Its fixture would call a provider a hundred times, and records nothing under xdist. So the rows are added to its
session from the calls that the run made anyway, through the private `config._benchmarksession`.
"""

import statistics
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pytest

from pytest_memorybench.core.errors import UsageError
from pytest_memorybench.reports.layout import duration
from pytest_memorybench.reports.summary import ingest_seconds, search_seconds
from pytest_memorybench.runs.manifest import Subject
from pytest_memorybench.runs.saved import SavedRun

# A shorter ingest has too few samples, one for each history, to tell a slowdown from a busy machine.
_SHORTEST_GATED_INGEST = 0.5
# Saves are joined on this.
_FULL_NAME = "memorybench::{}"


@dataclass(frozen=True)
class _Timed:
    """What pytest-benchmark reads off its own fixture when it makes a row."""

    name: str
    group: str
    extra_info: Mapping[str, object]
    param = params = cprofile_stats = None
    has_error = False

    @property
    def fullname(self) -> str:
        return _FULL_NAME.format(self.name)


def add_benchmarks(config: pytest.Config, run: SavedRun) -> None:
    session = getattr(config, "_benchmarksession", None)
    if session is None or session.skip or (config.option.benchmark_disable and not config.option.benchmark_enable):
        return
    from pytest_benchmark.stats import Metadata

    # Part of a run is faster or slower than the whole, and must not become the save that others are held against.
    for subject in (subject for subject in run.manifest.results if subject.status == "complete"):
        for phase, name, samples in _samples(run, subject):
            labels = {"dataset": subject.dataset, "provider": subject.provider, "workers": run.manifest.workers}
            benchmark = Metadata(_Timed(name, f"memorybench {phase}", labels), 1, {})
            benchmark.stats.data += samples
            session.benchmarks.append(benchmark)


def saved_benchmarks(config: pytest.Config) -> Mapping[str, Any]:
    """By full name: the rows of the save that `--benchmark-compare` names, else of the newest one."""
    session = getattr(config, "_benchmarksession", None)
    if session is None:
        raise UsageError("--mb-max-slowdown needs pytest-benchmark, which this run has turned off.")
    saves = list(session.storage.load(session.compare) if isinstance(session.compare, str) else session.storage.load())
    if not saves:
        raise UsageError("--mb-max-slowdown found no save to compare with. Make one with --benchmark-save=NAME.")
    return {row["fullname"]: row for row in saves[-1][1]["benchmarks"]}


def check_saved(saved: Mapping[str, Any], subjects: list[Subject]) -> None:
    for subject in subjects:
        if _FULL_NAME.format(_name("search", subject)) not in saved:
            raise UsageError(
                f"The pytest-benchmark save has no latency for {subject.provider} on {subject.dataset}. "
                "Name another with --benchmark-compare, or make one with --benchmark-save=NAME."
            )


def slowdowns(saved: Mapping[str, Any], run: SavedRun, subject: Subject, limit: float) -> Iterator[tuple[bool, str]]:
    """For each phase: whether its median grew past the limit, and a sentence that says so."""
    for phase, name, samples in _samples(run, subject):
        row = saved.get(_FULL_NAME.format(name))
        now = statistics.median(samples)
        if row is None or (phase == "ingest" and now < _SHORTEST_GATED_INGEST):
            continue
        before, workers = row["stats"]["median"], row["extra_info"].get("workers")
        unlike = f" That save had {workers} workers, this run {run.manifest.workers}." * (
            workers != run.manifest.workers
        )
        change = f"{duration(before)} to {duration(now)}, {now / max(before, 1e-9):.2f} times"
        yield now > limit * before, f"Median {phase} latency went from {change}; the limit is {limit:g}.{unlike}"


def _samples(run: SavedRun, subject: Subject) -> Iterator[tuple[str, str, list[float]]]:
    for phase, samples in (("ingest", ingest_seconds(subject)), ("search", search_seconds(run.rows_of(subject)))):
        if samples:
            yield phase, _name(phase, subject), samples


def _name(phase: str, subject: Subject) -> str:
    return f"{phase}[{subject.dataset}-{subject.provider}]"
