"""A dataset from another package: a function `load(data, **options)` that returns or yields histories."""

import inspect
from importlib.metadata import EntryPoint

from pytest_memorybench.core.question import History
from pytest_memorybench.datasets.about import About
from pytest_memorybench.datasets.assemble import from_histories
from pytest_memorybench.datasets.base import Dataset, DatasetRequest
from pytest_memorybench.support.errors import MemorybenchError, UsageError

# What the function returns is hashed, so a change in it shows without a version of its own.
LOADER_VERSION = 1


class ThirdParty:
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
                request, self.ABOUT, histories, loader_version=LOADER_VERSION, rules=rules, options=options
            )
        except MemorybenchError:
            raise
        except Exception as error:
            raise self._failure("failed", error) from error

    def _failure(self, what: str, error: Exception) -> UsageError:
        return UsageError(f"{self._where} {what}: {type(error).__name__}: {error}. Check the package that adds it.")
