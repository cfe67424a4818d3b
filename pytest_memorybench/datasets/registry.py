"""Finding a dataset by name.

A dataset is a module with `ABOUT` (an `About`) and `open_dataset(request)`. It is imported only when asked for.
"""

import importlib
from dataclasses import replace
from importlib.metadata import entry_points
from typing import Protocol, cast

from pytest_memorybench.datasets.about import About
from pytest_memorybench.datasets.base import Dataset, DatasetRequest
from pytest_memorybench.support.errors import UsageError, unknown_name

ENTRY_POINTS = "pytest_memorybench.datasets"
BUILT_IN = (
    "locomo",
    "longmemeval",
    "convomem",
    "hotpotqa",
    "beam",
    "factconsolidation",
    "personamem",
    "memora-bench",
    "synthetic",
    "smoke",
    "custom",
)


class Loader(Protocol):
    ABOUT: About

    def open_dataset(self, request: DatasetRequest) -> Dataset: ...


def dataset_names() -> list[str]:
    installed = {entry.name for entry in entry_points(group=ENTRY_POINTS)}
    return [*BUILT_IN, *sorted(installed - set(BUILT_IN))]


def find_loader(name: str) -> Loader:
    if name in BUILT_IN:
        return cast(Loader, importlib.import_module(f"pytest_memorybench.datasets.{name.replace('-', '_')}"))
    for entry in entry_points(group=ENTRY_POINTS, name=name):
        from pytest_memorybench.datasets.third_party import ThirdParty

        return ThirdParty(entry)
    raise unknown_name("dataset", name, dataset_names())


def open_dataset(request: DatasetRequest) -> Dataset:
    """Check the request and the data, downloading it if need be. Whatever is wrong is a `UsageError`."""
    loader = find_loader(request.name)
    return loader.open_dataset(checked(request, loader.ABOUT))


def checked(request: DatasetRequest, about: About) -> DatasetRequest:
    """The request with its variant in the one spelling that labels use."""
    if request.variant is not None:
        variant = request.variant.lower()
        request = replace(request, variant=None if variant == about.default_variant else variant)
    if request.variant is not None and request.variant not in about.variants:
        raise unknown_name(
            f"{request.name} variant", request.variant, filter(None, [about.default_variant, *about.variants])
        )
    for option in request.options:
        if option not in (known := {*about.options, "encoding"}):
            raise unknown_name(f"{request.name} option", option, known)
    if request.sample is not None and request.sample < 1:
        raise UsageError(f"A sample needs at least one question, not {request.sample}.")
    if request.data is not None and not request.data.exists():
        raise UsageError(f"The data for {request.name}, {request.data}, does not exist. Check the path.")
    return request
