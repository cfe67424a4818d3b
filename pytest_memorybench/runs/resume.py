"""Building on an earlier run: finishing it, searching what it kept, or asking again what it lost."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytest_memorybench.core.errors import UsageError
from pytest_memorybench.core.files import write_json
from pytest_memorybench.runs.folder import SUMMARY, RunFolder
from pytest_memorybench.runs.manifest import UNFINISHED, Manifest, Subject
from pytest_memorybench.runs.messages import Plan, Unit

_LAST_RUN = Path(".memorybench") / "last-run.json"
_WHAT_RAN = "the provider and dataset"


def resumed(folder: RunFolder, new: Manifest) -> Manifest:
    """The folder's manifest, open again. Anything that would change a score is refused."""
    saved = folder.read_manifest()
    before, after = _identity(saved), _identity(new)
    if before[_WHAT_RAN] != after[_WHAT_RAN]:
        before, after = {_WHAT_RAN: before[_WHAT_RAN]}, {_WHAT_RAN: after[_WHAT_RAN]}
    changes = [
        f"{name} was {before.get(name)!r} and is now {after.get(name)!r}"
        for name in dict.fromkeys([*before, *after])
        if before.get(name) != after.get(name)
    ]
    now = {subject.key: subject for subject in new.results}
    for subject in saved.results if not changes else ():
        current = now[subject.key]
        if extra := current.questions.keys() - subject.questions.keys():
            changes.append(f"{len(extra)} questions were not part of it, such as {min(extra)}")
        versions = subject.system.declared_version, current.system.declared_version
        if all(versions) and versions[0] != versions[1]:
            changes.append(f"{subject.provider}'s version was {versions[0]} and is now {versions[1]}")
        subject.tests |= current.tests
        subject.status, subject.reason = "incomplete", UNFINISHED
    if changes:
        raise UsageError(
            f"Cannot resume {folder.path}: {'; '.join(changes[:5])}. Start a new run, or repeat its command with "
            f"--mb-resume added: {' '.join(saved.command)}"
        )
    saved.run_id, saved.ended, saved.notes = new.run_id, None, new.notes
    saved.workers = max(saved.workers, new.workers)
    return saved


def kept_namespaces(path: Path, plan: Plan) -> dict[Unit, str]:
    """Where the run in `path` left each of this plan's histories."""
    earlier = {subject.key: subject for subject in RunFolder(path).read_manifest().results}
    for subject in plan.subjects:
        if subject.key not in earlier:
            raise UsageError(f"Cannot reuse {path}: it did not run {subject.provider} on {subject.dataset}.")
        if any(earlier[subject.key].retrieval[part] != subject.retrieval[part] for part in ("data", "loader")):
            raise UsageError(f"Cannot reuse {path}: it ingested other data for {subject.dataset}. Ingest again.")
    namespaces = {}
    for unit in plan.units:
        record = earlier[unit.subject].histories.get(unit.name)
        if record is None or not record.kept:
            raise UsageError(
                f"Cannot reuse {path}: it did not keep {unit.history} for {unit.provider}. That takes --mb-keep, "
                "and a provider whose store outlives the process, which it shows by having delete()."
            )
        namespaces[unit] = record.namespace
    return namespaces


def remember_last_run(root: Path, folder: RunFolder) -> None:
    write_json(root / _LAST_RUN, {"format": 1, "folder": str(folder.path)})


def lost_questions(root: Path) -> list[tuple[str, str, str]]:
    """The dataset, provider and id of each question that the project's last run lost against its baseline."""
    if not (root / _LAST_RUN).exists():
        raise UsageError("--mb-only=lost needs an earlier run in this project, and there is none. Run the suite first.")
    try:
        last = RunFolder(root).read_json(str(_LAST_RUN))["folder"]
        return [
            (result["dataset"], result["provider"], question)
            for result in RunFolder(Path(last)).read_json(SUMMARY)["results"]
            for finding in result["gate"]["findings"]
            for question in finding["lost"]
        ]
    except (KeyError, TypeError):
        raise UsageError("The last run's summary is damaged. Run the suite again, without --mb-only.") from None


def _identity(manifest: Manifest) -> dict[str, Any]:
    identity: dict[str, Any] = {name: getattr(manifest, name) for name in ("repeats", "sample", "seed", "shard")}
    identity[_WHAT_RAN] = ", ".join(sorted(f"{result.provider} on {result.dataset}" for result in manifest.results))
    for subject in manifest.results:
        identity |= {
            f"{name} ({subject.dataset}, {subject.provider})": value for name, value in _parts(subject).items()
        }
    return identity


def _parts(subject: Subject) -> Mapping[str, Any]:
    options = {f"the option {name}": value for name, value in subject.system.options.items()}
    answers = subject.answers or {"answerer": None}
    return {**subject.retrieval, **answers, **subject.answer_details, "the class": subject.system.target, **options}
