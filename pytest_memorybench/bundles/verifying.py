"""Checking a bundle from its rows up to its scores."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from typing import Any

from pytest_memorybench.bundles.archive import MAX_ROWS, Bundle, DamagedBundle, open_bundle
from pytest_memorybench.bundles.recomputing import Recomputer, differ
from pytest_memorybench.bundles.records import LARGEST, Claims, Gold, ResultClaim, claims_of
from pytest_memorybench.datasets.base import Dataset, DatasetRequest
from pytest_memorybench.datasets.download import cached
from pytest_memorybench.datasets.registry import BUILT_IN, checked, find_loader, open_dataset
from pytest_memorybench.scoring.aggregate import Score
from pytest_memorybench.storage.folder import RunFolder
from pytest_memorybench.storage.manifest import Manifest, ResultRecord
from pytest_memorybench.storage.rows import Row, RowKey, are_traceable
from pytest_memorybench.storage.saved import SavedRun
from pytest_memorybench.support.errors import MemorybenchError
from pytest_memorybench.support.version import VERSION

_MOST_KEPT = 20


@dataclass
class Sources:
    """Finds the dataset that a bundle was scored on: each once, and without a download unless one is asked for."""

    data: Path | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    download: bool = False
    _opened: dict[str, Dataset | str] = field(default_factory=dict)

    def find(self, result: ResultRecord, manifest: Manifest) -> Dataset | str:
        """Open the dataset that a result names, or say why that fails. The caller checks that its hash matches."""
        data, generator = result.data, result.data.notes.get("generator")
        recorded = generator if isinstance(generator, dict) else {}
        request = DatasetRequest(data.name, None, data.variant, recorded, manifest.sample, manifest.seed or 0)
        named = self._open(replace(request, data=self.data, options={**recorded, **self.options}))
        if _was_scored(named, result):
            return named
        # The file and the options may be meant for another result or bundle.
        usual = self._open(request)
        return usual if _was_scored(usual, result) else named

    def _open(self, request: DatasetRequest) -> Dataset | str:
        if repr(request) not in self._opened:
            try:
                self._opened[repr(request)] = self._obstacle(request) or open_dataset(request)
            except MemorybenchError as error:
                self._opened[repr(request)] = str(error)
        return self._opened[repr(request)]

    def _obstacle(self, request: DatasetRequest) -> str | None:
        if self.download:
            return None
        if request.name not in BUILT_IN:
            return "Another package loads it, and might download it. Allow that with --download."
        about = find_loader(request.name).ABOUT
        pins = about.pins(checked(request, about).variant)
        if request.data:
            # A variant may need a file beside the one that `--data` stands for.
            present = pins[:1] != about.pins(None)[:1] or all(cached(p) for p in pins if p not in about.pins(None))
        elif about.is_cached:
            # It speaks for the default options alone.
            present = not request.options and about.is_cached(checked(request, about).variant)
        else:
            present = all(map(cached, pins))
        return None if present else "It is not in the data folder. Add --download, or name its file with --data."


def _was_scored(dataset: Dataset | str, result: ResultRecord) -> bool:
    return isinstance(dataset, Dataset) and dataset.data_hash == result.data.data_hash


@dataclass
class Checked:
    """What verifying found out about one result."""

    subject: ResultRecord
    rows: Recomputer
    # Why the rows were not held against the dataset; None if they were.
    without_dataset: str | None
    gold: dict[str, Gold] = field(default_factory=dict)
    scores: int = 0


@dataclass
class Verification:
    path: Path
    # None if the file is damaged.
    run: SavedRun | None = None
    checksums: Mapping[str, str] = field(default_factory=dict)
    results: list[Checked] = field(default_factory=list)
    # The first few, and how many there are.
    differences: list[str] = field(default_factory=list)
    count: int = 0

    def note(self, difference: str) -> None:
        self.count += 1
        if len(self.differences) < _MOST_KEPT:
            self.differences.append(difference)


def verify(path: Path, sources: Sources | None, metrics: Sequence[str] = ()) -> Verification:
    """Recompute a bundle's scores. Without `sources`, no dataset is opened. `metrics` are added to its rows.

    Raises `UsageError` if the file is no bundle at all.
    """
    found = Verification(path)
    try:
        with open_bundle(path) as bundle:
            _verify(bundle, sources, found, metrics)
    except DamagedBundle as error:
        found.results = []
        found.note(f"The bundle is damaged: {error}.")
    return found


def _verify(bundle: Bundle, sources: Sources | None, found: Verification, metrics: Sequence[str]) -> None:
    manifest = bundle.manifest
    _check_manifest(manifest)
    checks = {subject.key: _prepare(subject, manifest, sources, found, metrics) for subject in manifest.results}
    rows: dict[RowKey, Row] = {}
    for row in bundle.rows():
        check = checks.get(row.result_key)
        where = f"{row.provider} on {row.dataset}, {row.id}"
        if not (check and row.id in check.subject.questions and 1 <= row.repeat <= manifest.repeats) or row.key in rows:
            raise DamagedBundle(f"the line of {where} is repeated, or is not in the manifest")
        for difference in check.rows.check(row):
            found.note(f"{where}: {difference}.")
        rows[row.key], check.gold[row.id] = row.without_texts(), row.gold
    run = SavedRun(RunFolder(found.path), manifest, rows)
    for subject in manifest.results:
        for difference in _gaps(run, subject):
            found.note(f"{subject.provider} on {subject.dataset}: {difference}.")
    found.run, found.checksums, found.results = run, bundle.checksums, list(checks.values())
    _check_claims(bundle.claims, claims_of(run), found)
    for check in checks.values():
        for key, values in check.rows.measured.items():
            rows[key].metrics = values | rows[key].metrics


def _check_manifest(manifest: Manifest) -> None:
    subjects = manifest.results
    if not subjects or len({subject.key for subject in subjects}) < len(subjects):
        raise DamagedBundle("its manifest lists no result, or one twice")
    questions = sum(len(subject.questions) or 1 for subject in subjects)
    if not (1 <= manifest.k <= LARGEST and 1 <= manifest.repeats * questions <= MAX_ROWS):
        raise DamagedBundle(f"its k or its repeats are out of range, or it lists over {MAX_ROWS:,} lines")
    for subject in subjects:
        swept = re.search(r"\+k=([1-9][0-9]{0,5})(\+|$)", subject.provider)
        k = int(swept[1]) if swept and subject.retrieval.get("k") != manifest.k else manifest.k
        stated = {"k": k, "data": subject.data.data_hash, "variant": subject.data.variant}
        if wrong := [name for name, value in stated.items() if subject.retrieval.get(name) != value]:
            raise DamagedBundle(f"its manifest gives two values for {wrong[0]}")
        if not subject.dataset.startswith("-".join(filter(None, (subject.data.name, subject.data.variant)))):
            raise DamagedBundle(f"its manifest calls the dataset both {subject.dataset} and {subject.data.name}")


def _prepare(
    subject: ResultRecord, manifest: Manifest, sources: Sources | None, found: Verification, metrics: Sequence[str]
) -> Checked:
    dataset = sources.find(subject, manifest) if sources else "It was not looked for."
    who = f"{subject.provider} on {subject.dataset}"
    if isinstance(dataset, Dataset) and dataset.loader_version != subject.retrieval.get("loader"):
        dataset = "This version of pytest-memorybench reads it in another way than the run's did."
    elif isinstance(dataset, Dataset) and dataset.data_hash != subject.data.data_hash:
        # Another release may pin another file under the same name.
        if dataset.label == subject.dataset and manifest.versions.get("pytest-memorybench") == VERSION:
            found.note(f"{who}: the data that it was scored on is not {dataset.label} as it is here.")
        dataset = "The run used other data. Name its file with --data, and its options with --data-option."
    if isinstance(dataset, str):
        return Checked(subject, Recomputer(subject, subject.k, None, metrics), dataset)
    if (dataset.total, dataset.rules) != (subject.data.total, subject.data.rules):
        found.note(f"{who}: the number of questions or the scoring rules are not the dataset's.")
    return Checked(subject, Recomputer(subject, subject.k, dataset, metrics), None)


def _gaps(run: SavedRun, subject: ResultRecord) -> Iterator[str]:
    """Find what is missing from a result that is marked complete, since omissions could raise its scores."""
    if subject.status != "complete":
        return
    rows = run.rows_of(subject)
    if missing := len(subject.questions) * run.manifest.repeats - sum(row.status == "ok" for row in rows):
        yield f"it is marked complete, yet {missing:,} of its lines are missing or are errors"
    if len({row.tracing is None for row in rows}) > 1:
        yield "only some of its questions have a search"
    traceable = are_traceable(rows)
    if any(row.tracing and row.tracing.withheld == traceable for row in rows):
        yield "its evidence metrics are withheld where they can be traced, or given where they cannot"


def _check_claims(stated: Claims, recomputed: Claims, found: Verification) -> None:
    head = attrgetter("dataset", "provider", "status")
    if list(map(head, stated.results)) != list(map(head, recomputed.results)):
        found.note("Its summary and its manifest differ in their results, or in the status of one.")
        return
    for check, *claims in zip(found.results, stated.results, recomputed.results, strict=True):
        ours, true = map(_cells, claims)
        check.scores = len(true)
        for cell in ours | true:
            one, other = ours.get(cell), true.get(cell)
            if one is None or other is None or any(map(differ, astuple(one), astuple(other))):
                found.note(
                    f"{check.subject.provider} on {check.subject.dataset}: {' '.join(cell)} is stated as "
                    f"{_shown(one)}, and its questions give {_shown(other)}."
                )


def _cells(claim: ResultClaim) -> dict[tuple[str, str], Score]:
    cells = {(name, metric): score for name, scores in claim.scores.items() for metric, score in scores.items()}
    if any(abs(score.n) > LARGEST for score in cells.values()):
        raise DamagedBundle("its summary holds a number that no run could give")
    return cells


def _shown(score: Score | None) -> str:
    if score is None:
        return "nothing"
    interval = "" if score.low is None or score.high is None else f"{score.low:.6g} to {score.high:.6g}, "
    return f"{score.value:.9g} ({interval}n={score.n})"
