"""Finding a dataset by name.

A dataset is a module with `ABOUT` (an `About`) and `open_dataset(request)`. It is imported only when asked for.
"""

import importlib
import inspect
from dataclasses import replace
from importlib.metadata import EntryPoint, entry_points
from typing import Protocol, cast

from pytest_memorybench.core.question import History
from pytest_memorybench.datasets.assemble import from_histories
from pytest_memorybench.datasets.base import About, Dataset, DatasetRequest
from pytest_memorybench.support.decoding import encoding_in
from pytest_memorybench.support.errors import MemorybenchError, UsageError, unknown_name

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
    "memorycode",
    "prefeval",
    "synthetic",
    "smoke",
    "custom",
)

# What another package's function returns is hashed, so a change in it shows without a version of its own.
_THIRD_PARTY_VERSION = 1


class ThirdParty:
    """A dataset from another package: a function `load(data, **options)` that returns or yields histories."""

    def __init__(self, entry: EntryPoint) -> None:
        self._where = f"The dataset {entry.name!r} ({entry.value})"
        try:
            self._load = entry.load()
            parameters = list(inspect.signature(self._load).parameters.values())[1:]
        except Exception as error:
            raise self._failure("cannot be loaded", error) from error
        self.ABOUT = About(
            summary=(inspect.getdoc(self._load) or entry.value).splitlines()[0],
            licence=str(getattr(self._load, "licence", "not stated")),
            options={p.name: "" for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)},
        )

    def open_dataset(self, request: DatasetRequest) -> Dataset:
        # `encoding` reaches only a function that has it, whose own option it then is.
        options = {name: value for name, value in request.options.items() if name in self.ABOUT.options}
        try:
            histories = list(self._load(request.data, **options))
            for history in histories:
                if not isinstance(history, History):
                    raise TypeError(f"it gave a {type(history).__name__}, not a History")
            rules = getattr(self._load, "rules", None)
            return from_histories(
                request, self.ABOUT, histories, loader_version=_THIRD_PARTY_VERSION, rules=rules, options=options
            )
        except MemorybenchError:
            raise
        except Exception as error:
            raise self._failure("failed", error) from error

    def _failure(self, what: str, error: Exception) -> UsageError:
        return UsageError(f"{self._where} {what}: {type(error).__name__}: {error}. Check the package that adds it.")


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
    if "encoding" not in about.options:
        encoding_in(request.options)
    if request.sample is not None and request.sample < 1:
        raise UsageError(f"A sample needs at least one question, not {request.sample}.")
    if request.data is not None and not request.data.exists():
        raise UsageError(f"The data for {request.name}, {request.data}, does not exist. Check the path.")
    return request
