"""Searching the memories that an earlier run kept."""

from pathlib import Path

from pytest_memorybench.config.settings import Settings
from pytest_memorybench.engine import events
from pytest_memorybench.storage.code import changed_code
from pytest_memorybench.storage.folder import RunFolder
from pytest_memorybench.storage.identity import changes, data_identity, system_identity
from pytest_memorybench.storage.manifest import ResultRecord
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.wording import listed


def kept_namespaces(path: Path, plan: events.Plan, settings: Settings) -> dict[events.Unit, str]:
    """Where the run in `path` left each of this plan's histories. The plan's results learn who ingested them."""
    manifest = RunFolder(path).read_manifest()
    earlier = {result.key: result for result in manifest.results}
    code = changed_code(manifest.code, manifest.git_commit, plan.code, settings)
    for result in plan.results:
        if result.key not in earlier:
            raise UsageError(f"Cannot reuse {path}: it did not run {result.provider} on {result.dataset}.")
        if changes(data_identity(earlier[result.key]), data_identity(result)):
            raise UsageError(f"Cannot reuse {path}: it ingested other data for {result.dataset}. Ingest again.")
        kept = earlier[result.key]
        result.ingested_by = kept.ingested_by or kept.system
        result.unlike_ingest = [*kept.unlike_ingest, *(f"{name} has changed" for name in code)]
    namespaces = {}
    for unit in plan.units:
        record = earlier[unit.result_key].histories.get(unit.name)
        if record is None or not record.kept:
            raise UsageError(
                f"Cannot reuse {path}: it did not keep {unit.history} for {unit.provider}. That takes --mb-keep, "
                "and a provider whose store outlives the process, which it shows by having delete()."
            )
        namespaces[unit] = record.namespace
    return namespaces


def name_the_ingest(result: ResultRecord) -> None:
    """Say how the system that searched differs from the one that ingested, once its version is known."""
    if (before := result.ingested_by) is None:
        return
    identities = [{**system_identity(system), "the version": system.version} for system in (before, result.system)]
    result.unlike_ingest = list(dict.fromkeys([*map(str, changes(*identities)), *result.unlike_ingest]))
    version = f" {before.version}" if before.version else ""
    unlike = f" Since then, {listed(result.unlike_ingest, '; ')}." if result.unlike_ingest else ""
    warning = (
        f"Nothing was ingested: the memories are those that {before.target}{version} made in an earlier run.{unlike}"
    )
    result.warnings = list(dict.fromkeys([*result.warnings, warning]))
