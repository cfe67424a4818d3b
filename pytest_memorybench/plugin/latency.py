"""The bridge to pytest-benchmark.

Its fixture would call a provider a hundred times, and records nothing under xdist. So the rows are added to its
session from the calls that the run made anyway, through the private `config._benchmarksession`.
"""

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

import pytest

from pytest_memorybench.gate.latency import timing_name, timings
from pytest_memorybench.gate.recorded_calls import call_totals, pace_of
from pytest_memorybench.gate.settings import SlowdownLimit
from pytest_memorybench.storage.manifest import ResultRecord
from pytest_memorybench.storage.saved import SavedRun
from pytest_memorybench.support.errors import UsageError

# Of a row's full name, on which saves are joined.
_PREFIX = "memorybench::"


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
        return _PREFIX + self.name


def add_benchmarks(config: pytest.Config, run: SavedRun) -> None:
    session = getattr(config, "_benchmarksession", None)
    if session is None or session.skip or (config.option.benchmark_disable and not config.option.benchmark_enable):
        return
    from pytest_benchmark.stats import Metadata

    # Hooks get the rows in any case. The tables are drawn for a --benchmark flag, or beside the project's own rows.
    if not session.benchmarks and not _tables_wanted(config):
        session.display = lambda terminal: None

    # Part of a run is faster or slower than the whole, and must not become the save that others are held against.
    for record in (record for record in run.manifest.results if record.status == "complete"):
        for phase, samples in filter(lambda timed: timed[1], timings(run, record).items()):
            labels = {"dataset": record.dataset, "provider": record.provider, "workers": run.manifest.workers}
            labels["model_calls"] = pace = pace_of(call_totals(record))
            group = f"memorybench {phase}" if pace == "live" else f"memorybench {phase}, {pace}"
            benchmark = Metadata(_Timed(timing_name(phase, record), group, labels), 1, {})
            benchmark.stats.data += samples
            session.benchmarks.append(benchmark)


def _tables_wanted(config: pytest.Config) -> bool:
    added = [*config.getini("addopts"), *shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))]
    return any(str(part).startswith("--benchmark-") for part in (*added, *config.invocation_params.args))


def slowdown_limit(config: pytest.Config, factor: float, records: list[ResultRecord]) -> SlowdownLimit:
    """The limit against the save that `--benchmark-compare` names, else against the newest one."""
    session = getattr(config, "_benchmarksession", None)
    if session is None:
        raise UsageError("--mb-max-slowdown needs pytest-benchmark, which this run has turned off.")
    saves = list(session.storage.load(session.compare) if isinstance(session.compare, str) else session.storage.load())
    if not saves:
        raise UsageError("--mb-max-slowdown found no save to compare with. Make one with --benchmark-save=NAME.")
    saved = {
        row["fullname"].removeprefix(_PREFIX): (
            row["stats"]["median"],
            row["extra_info"].get("workers"),
            row["extra_info"].get("model_calls", "live"),
        )
        for row in saves[-1][1]["benchmarks"]
    }
    for record in records:
        if timing_name("search", record) not in saved:
            raise UsageError(
                f"The pytest-benchmark save has no latency for {record.provider} on {record.dataset}. "
                "Name another with --benchmark-compare, or make one with --benchmark-save=NAME."
            )
    return SlowdownLimit(factor, saved)
