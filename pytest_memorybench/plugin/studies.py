"""The fixtures and hooks of the forgetting and efficiency suites. Their conftest.py files import them."""

import functools
import hashlib
import pickle
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import pytest
from filelock import FileLock

from pytest_memorybench.core.errors import Unavailable
from pytest_memorybench.datasets.base import Dataset
from pytest_memorybench.hosting.registry import ProviderSpec
from pytest_memorybench.plugin.entry import WORKER
from pytest_memorybench.plugin.running import REMOTE_LINK
from pytest_memorybench.reports.layout import Block, Heading, as_text
from pytest_memorybench.storage.folder import RunFolder
from pytest_memorybench.studies.bench import StudyBench, open_study_data
from pytest_memorybench.studies.efficiency import LENGTHS, study_efficiency
from pytest_memorybench.studies.forgetting import study_forgetting
from pytest_memorybench.studies.reports.efficiency import efficiency_blocks, efficiency_plot
from pytest_memorybench.studies.reports.files import model_notes, save_study
from pytest_memorybench.studies.reports.forgetting import forgetting_blocks, forgetting_plot
from pytest_memorybench.support.errors import MemorybenchError
from pytest_memorybench.support.files import safe_name
from pytest_memorybench.support.secrets import redact

__all__ = ["efficiency", "forgetting", "pytest_generate_tests", "pytest_terminal_summary"]


@dataclass(frozen=True)
class _Kind:
    measure: Callable[[StudyBench, ProviderSpec], Any]
    blocks: Callable[[Any], Iterable[Block]]
    plot: Callable[[Any], str]
    synthetic: Mapping[str, Any]
    cache: bool


_KINDS = {
    "forgetting": _Kind(study_forgetting, forgetting_blocks, forgetting_plot, {}, cache=True),
    # In a longer history, few questions would have their evidence in the first sessions.
    # A cached reply costs nothing, and every longer prefix would be served the shorter one's.
    "efficiency": _Kind(study_efficiency, efficiency_blocks, efficiency_plot, {"sessions": max(LENGTHS)}, cache=False),
}
_DATASETS: pytest.StashKey[dict[str, Dataset]] = pytest.StashKey()
_SHOWN: pytest.StashKey[bool] = pytest.StashKey()
_SECTION = "memorybench study"


@pytest.hookimpl(trylast=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Open the data while collecting, where a wrong flag or file ends the run as a usage error."""
    datasets = metafunc.config.stash.setdefault(_DATASETS, {})
    for name in _KINDS.keys() & metafunc.fixturenames - datasets.keys():
        if REMOTE_LINK in metafunc.config.stash:
            metafunc.config.stash[WORKER].collector.error = f"The {name} study runs on one machine. Leave out --tx."
        opening = functools.partial(open_study_data, synthetic=_KINDS[name].synthetic)
        if dataset := metafunc.config.stash[WORKER].collector.checked(opening):
            datasets[name] = dataset


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    """Print the studies' tables. They travel in a test's report, which comes from a worker too."""
    if _SHOWN in config.stash:
        return
    config.stash[_SHOWN] = True
    reports = [report for group in terminalreporter.stats.values() for report in group]
    for report in reports:
        for title, text in report.sections if getattr(report, "when", None) == "setup" else ():
            if _SECTION in title:
                terminalreporter.write_line(f"\n{text}")


@pytest.fixture
def forgetting(provider_spec: ProviderSpec, request: pytest.FixtureRequest) -> Any:
    """The forgetting study of this provider: its scores under every eviction policy, at every budget."""
    return _study("forgetting", provider_spec, request)


@pytest.fixture
def efficiency(provider_spec: ProviderSpec, request: pytest.FixtureRequest) -> Any:
    """The efficiency study of this provider: how it compares with the whole history, over 3 to 30 sessions."""
    return _study("efficiency", provider_spec, request)


def _study(name: str, spec: ProviderSpec, request: pytest.FixtureRequest) -> Any:
    """A study's result. It is measured once, however many tests and workers ask, since it may cost money."""
    own: Path = request.getfixturevalue("tmp_path_factory").getbasetemp()
    # Workers on one machine share the folder above their own, which may also hold what earlier runs left.
    run = getattr(request.config, "workerinput", {}).get("testrunuid")
    key = hashlib.sha256(ascii((run, spec.name)).encode()).hexdigest()[:16]
    path = (own.parent if run else own) / f"memorybench-{name}-{key}"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            path.write_bytes(pickle.dumps(_outcome(name, spec, request)))
        status, result = pickle.loads(path.read_bytes())
    if status == "skipped":
        pytest.skip(result)
    if status == "error":
        pytest.fail(result, pytrace=False)
    return result


def _outcome(name: str, spec: ProviderSpec, request: pytest.FixtureRequest) -> tuple[str, Any]:
    try:
        return "ok", _measure(name, spec, request)
    except Unavailable as reason:
        return "skipped", redact(str(reason))
    except MemorybenchError as error:
        return "error", redact(f"{spec.name}: {error}")


def _measure(name: str, spec: ProviderSpec, request: pytest.FixtureRequest) -> Any:
    config, kind = request.config, _KINDS[name]
    worker, datasets = config.stash[WORKER], config.stash[_DATASETS]
    started = f"{datetime.now(timezone.utc):%Y%m%d-%H%M%S}"
    folder = worker.settings.out or worker.settings.root / ".memorybench" / "studies" / started
    with RunFolder(folder).writable():
        folder.mkdir(parents=True, exist_ok=True)
    with StudyBench(worker.settings, worker.runtime, datasets[name], name, kind.cache) as bench:
        study = kind.measure(bench, spec)
    blocks = [
        *kind.blocks(study),
        *model_notes(bench.spending(), bench.counters),
        *(f"Warning: {text}" for text in bench.warnings),
    ]
    stem = f"{name}-{safe_name(datasets[name].label)}-{safe_name(spec.name)}"
    save_study(folder, stem, study, blocks, kind.plot(study))
    lines = [
        f" {as_text(block)} ".center(100, "=") if isinstance(block, Heading) else as_text(block) for block in blocks
    ]
    request.node.add_report_section("setup", _SECTION, "\n".join([*lines, f"Rows, plot and tables: {folder / stem}.*"]))
    return study
