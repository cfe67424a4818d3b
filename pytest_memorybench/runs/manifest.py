"""`manifest.json`: what a run set out to measure, with what, and how far it got."""

import contextlib
import platform
from collections.abc import Sequence
from datetime import datetime, timezone
from importlib import metadata
from pathlib import Path
from typing import Any

import msgspec

from pytest_memorybench import __version__
from pytest_memorybench.core.git import GitFailed, GitMissing, run_git
from pytest_memorybench.core.question import ScoringRules
from pytest_memorybench.core.scored import Status
from pytest_memorybench.core.secrets import redact_command
from pytest_memorybench.datasets.base import Dataset
from pytest_memorybench.models.budget import Spend
from pytest_memorybench.runs.rows import RUN_FORMAT
from pytest_memorybench.scoring.retrieval import SCORER_VERSION

Fingerprint = dict[str, str | int | None]
UNFINISHED = "The run has not ended, or was killed."


class DatasetRecord(msgspec.Struct, kw_only=True):
    name: str
    variant: str | None
    data_hash: str
    # Questions in the whole dataset.
    total: int
    rules: ScoringRules
    licence: str
    shareable: bool
    notes: dict[str, Any] = {}


class ProviderRecord(msgspec.Struct, kw_only=True):
    # The module or file name, and the attribute.
    target: str = ""
    options: dict[str, Any] = {}
    # An instance's, and the class's, which a resume can check without making one.
    version: str | None = None
    declared_version: str | None = None
    # None until an instance has been made.
    deterministic: bool | None = None
    details: dict[str, Any] = {}


class HistoryRecord(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One ingest."""

    namespace: str
    # None where an earlier run's memories were reused.
    ingest_seconds: float | None = None
    kept: bool = False
    counters: dict[str, float] = {}


class Subject(msgspec.Struct, kw_only=True):
    """One provider on one dataset."""

    dataset: str
    provider: str
    status: Status = "incomplete"
    reason: str | None = UNFINISHED
    data: DatasetRecord
    system: ProviderRecord
    # What must be equal for scores to compare.
    retrieval: Fingerprint
    answers: Fingerprint | None = None
    answer_details: dict[str, str | None] = {}
    # Each test's name, and whether it uses the answer.
    tests: dict[str, bool] = {}
    # Every test has had its turn, so a resume may run only some.
    tested: bool = False
    warnings: list[str] = []
    spending: list[Spend] = []
    # By history id, with "#2" and so on for later repeats.
    histories: dict[str, HistoryRecord] = {}
    # The ids that were asked for, each with its position in the dataset or its sample.
    questions: dict[str, int]

    @property
    def key(self) -> tuple[str, str]:
        return self.dataset, self.provider


class Manifest(msgspec.Struct, kw_only=True):
    format: int = RUN_FORMAT
    run_id: str
    started: datetime
    ended: datetime | None = None
    command: list[str]
    versions: dict[str, str]
    git_commit: str | None = None
    git_dirty: bool | None = None
    workers: int = 1
    k: int
    repeats: int = 1
    sample: int | None = None
    seed: int | None = None
    shard: tuple[int, int] | None = None
    # Said once, under the results.
    notes: list[str] = []
    results: list[Subject]


def new_subject(dataset: Dataset, provider: str, system: ProviderRecord, k: int, ids: set[str]) -> Subject:
    return Subject(
        dataset=dataset.label,
        provider=provider,
        data=DatasetRecord(
            name=dataset.name,
            variant=dataset.variant,
            data_hash=dataset.data_hash,
            total=dataset.total,
            rules=dataset.rules,
            licence=dataset.licence,
            shareable=dataset.shareable,
            notes=dict(dataset.notes),
        ),
        system=system,
        retrieval={
            "data": dataset.data_hash,
            "variant": dataset.variant,
            "k": k,
            "loader": dataset.loader_version,
            "scorer": SCORER_VERSION,
        },
        questions={entry.id: position for position, entry in enumerate(dataset.index) if entry.id in ids},
    )


def new_manifest(run_id: str, command: Sequence[str], root: Path, k: int, results: list[Subject]) -> Manifest:
    commit = _git(root, "rev-parse", "HEAD")
    return Manifest(
        run_id=run_id,
        started=now(),
        command=redact_command(command),
        versions={"pytest-memorybench": __version__, "python": platform.python_version(), **_installed()},
        git_commit=commit,
        git_dirty=bool(_git(root, "status", "--porcelain", "--untracked-files=no")) if commit else None,
        k=k,
        results=results,
    )


def now() -> datetime:
    return datetime.now(timezone.utc).replace(microsecond=0)


def _installed() -> dict[str, str]:
    versions = {}
    for package in ("pytest", "pytest-xdist", "numpy"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions


def _git(root: Path, *arguments: str) -> str | None:
    try:
        return run_git("--no-optional-locks", *arguments, folder=root, timeout=10).decode("utf-8", "replace").strip()
    except (GitMissing, GitFailed):
        return None
