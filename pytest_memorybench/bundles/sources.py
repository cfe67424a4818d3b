"""Finding the dataset that a bundle was scored on, without a download unless one is asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pytest_memorybench.datasets.base import Dataset, DatasetRequest
from pytest_memorybench.datasets.download import cached
from pytest_memorybench.datasets.registry import BUILT_IN, checked, find_loader, open_dataset
from pytest_memorybench.storage.manifest import Manifest, ResultRecord
from pytest_memorybench.support.errors import MemorybenchError


@dataclass
class Sources:
    """Opens each dataset once, however many bundles name it."""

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
