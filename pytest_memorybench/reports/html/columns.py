"""The results in some runs, sorted into boards: those on one dataset, which the page shows side by side."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from pytest_memorybench.core.errors import UsageError
from pytest_memorybench.core.scored import Result
from pytest_memorybench.gate.verdict import INCOMPLETE, Verdict
from pytest_memorybench.reports.summary import summarize
from pytest_memorybench.runs.folder import SUMMARY
from pytest_memorybench.runs.manifest import UNFINISHED, Subject
from pytest_memorybench.runs.rows import Row
from pytest_memorybench.runs.saved import SavedRun, open_run


@dataclass
class Column:
    """One provider on one dataset in one run."""

    run: SavedRun
    # The run's position among the arguments, from 1.
    number: int
    subject: Subject
    result: Result
    verdict: Verdict
    # As in `summary.json`.
    entry: dict[str, Any]
    label: str
    # The same provider's first run, on its last one.
    before: "Column | None" = None
    # Whether a later run has the same provider.
    superseded: bool = False

    @property
    def rows(self) -> list[Row]:
        return self.run.rows_of(self.subject)


@dataclass(frozen=True)
class Board:
    name: str
    columns: list[Column]


class _Gated(msgspec.Struct):
    dataset: str
    provider: str
    gate: Verdict


class _Summary(msgspec.Struct):
    results: list[_Gated]


def open_boards(paths: Sequence[Path]) -> list[Board]:
    """Runs on different data never share a board, since one id may then name two questions."""
    groups: dict[tuple[str, str], list[Column]] = {}
    for number, path in enumerate(paths, 1):
        for column in _columns(open_run(path), number):
            groups.setdefault((column.subject.dataset, column.subject.data.data_hash), []).append(column)
    if not groups:
        raise UsageError(f"{paths[-1]} holds no result to draw. Run a suite, and name its folder.")
    named = Counter(name for name, _ in groups)
    return [
        Board(name if named[name] == 1 else f"{name} (data {data_hash[:8]})", _by_provider(columns))
        for (name, data_hash), columns in groups.items()
    ]


def _columns(run: SavedRun, number: int) -> list[Column]:
    subjects = run.manifest.results
    verdicts = _stored_verdicts(run)
    if verdicts is None:
        for subject in subjects:
            subject.status, subject.reason = "incomplete", subject.reason or UNFINISHED
        verdicts = [Verdict(INCOMPLETE, True, (), (subject.reason or "", "Nothing was gated.")) for subject in subjects]
    results = [run.result(subject) for subject in subjects]
    entries = summarize(run, results, verdicts)["results"]
    return [
        Column(run, number, subject, result, verdict, entry, subject.provider)
        for subject, result, verdict, entry in zip(subjects, results, verdicts, entries, strict=True)
    ]


def _stored_verdicts(run: SavedRun) -> list[Verdict] | None:
    """None for a run that did not end. One that is being resumed may still hold its first attempt's summary."""
    path = run.folder.path / SUMMARY
    if run.manifest.ended is None or not (path.exists() or path.with_suffix(".json.gz").exists()):
        return None
    advice = "Restore it from a copy, or run the benchmark again."
    try:
        stored = msgspec.convert(run.folder.read_json(SUMMARY), _Summary).results
    except msgspec.ValidationError as error:
        raise UsageError(f"{path} cannot be read ({error}). {advice}") from None
    if [(entry.dataset, entry.provider) for entry in stored] != [subject.key for subject in run.manifest.results]:
        raise UsageError(f"{path} lists other results than the manifest beside it. {advice}")
    return [entry.gate for entry in stored]


def _by_provider(columns: Sequence[Column]) -> list[Column]:
    """Each provider's runs together, labelled, and its last one linked to its first."""
    by_provider: dict[str, list[Column]] = {}
    for column in columns:
        by_provider.setdefault(column.subject.provider, []).append(column)
    for provider, (*earlier, last) in by_provider.items():
        for column in earlier:
            column.superseded = True
            column.label = f"{provider} ({'before' if column is earlier[0] else f'run {column.number}'})"
        if earlier:
            last.before, last.label = earlier[0], f"{provider} (after)"
    return [column for runs in by_provider.values() for column in runs]
