"""A run that was handed over, and the data and the provider to try it with.

The folder is data. It names a dataset, whose hash is checked, and never chooses the code that runs.
"""

from dataclasses import replace
from pathlib import Path

from pytest_memorybench.config.settings import Settings
from pytest_memorybench.datasets.base import Dataset, DatasetRequest
from pytest_memorybench.datasets.registry import open_dataset
from pytest_memorybench.hosting.registry import ProviderSpec, resolve_providers
from pytest_memorybench.models.runtime import Runtime
from pytest_memorybench.storage.manifest import Manifest, ResultRecord
from pytest_memorybench.storage.resume import folder_handed_over
from pytest_memorybench.storage.saved import SavedRun, open_run
from pytest_memorybench.support.errors import UsageError


def open_handed_over(path: Path) -> SavedRun:
    """A run's folder, or the artifact of a CI job, which holds it as `run`."""
    return open_run(folder_handed_over(path).path)


def dataset_of(record: ResultRecord, manifest: Manifest, settings: Settings) -> Dataset:
    """The data that the result was measured on, with all its histories. Raises `UsageError` if it is not to be had."""
    data, generator = record.data, record.data.notes.get("generator")
    options = {**(generator if isinstance(generator, dict) else {}), **data.options}
    recorded = DatasetRequest(data.name, settings.root / data.file if data.file else None, data.variant, options)
    named = replace(recorded, data=settings.data or recorded.data, options={**options, **settings.data_option})
    requests = [named]
    if recorded.data and not recorded.data.resolve().is_relative_to(settings.root.resolve()):
        requests = requests if settings.data else []
    elif named != recorded:
        # The flags may be meant for another of the run's datasets.
        requests.append(recorded)
    cause = "is not here as the run had it."
    for request in requests:
        try:
            dataset = open_dataset(request)
        except UsageError as error:
            cause = f"cannot be opened. {error}" if request is named else cause
            continue
        if dataset.data_hash == data.data_hash:
            return dataset
    raise UsageError(f"The dataset {record.dataset} {cause} Name the run's file with --mb-data.")


def spec_for(
    record: ResultRecord, manifest: Manifest, settings: Settings, runtime: Runtime, flagged: bool = False
) -> ProviderSpec:
    """The user's provider that has the result's name. One that was `flagged` also stands in for a run's only one."""
    specs = resolve_providers(settings, runtime)
    for spec in specs:
        if spec.name == record.provider:
            return spec
    if flagged and len(specs) == 1 and len({each.provider for each in manifest.results}) == 1:
        return specs[0]
    if not flagged and record.provider in settings.providers:
        return resolve_providers(settings.changed(provider=[record.provider]), runtime)[0]
    raise UsageError(
        f"The run measured {record.provider}, which the settings do not name, and a run's folder may not choose "
        "the code to run. Name the provider with --mb-provider, and any --mb-sweep."
    )
