"""What every dataset format provides: an `About`, named `ABOUT`, and a `Dataset` for a request."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pytest_memorybench.core.question import History, ScoringRules
from pytest_memorybench.core.scored import DataHashes
from pytest_memorybench.support.decoding import encoding_in

# HF_ENDPOINT replaces it in every address that starts with it.
HUB = "https://huggingface.co"


@dataclass(frozen=True)
class Pin:
    """One file to download. `path` is where it is kept under the data folder, with forward slashes."""

    path: str
    url: str
    size: int | None = None
    sha256: str | None = None


@dataclass(frozen=True)
class About:
    """A dataset's entry in `memorybench datasets`, and the variants and options that it accepts."""

    summary: str
    licence: str
    # Whether the licence lets a published bundle carry the dataset's text.
    shareable: bool = False
    # How many questions it has by default, where that is known beforehand.
    questions: int | None = None
    # Name, then what it does.
    variants: Mapping[str, str] = field(default_factory=dict)
    options: Mapping[str, str] = field(default_factory=dict)
    # The files of each variant. The key None is the default, and serves the variants that are not listed.
    files: Mapping[str | None, tuple[Pin, ...]] = field(default_factory=dict)
    # A name for the default, such as LongMemEval's "s": asking for it is asking for no variant.
    default_variant: str | None = None
    # For a dataset whose `files` do not tell whether a variant is in the data folder.
    is_cached: Callable[[str | None], bool] | None = None

    def pins(self, variant: str | None) -> tuple[Pin, ...]:
        return self.files.get(variant, self.files.get(None, ()))


@dataclass(frozen=True)
class DatasetRequest:
    """A dataset as the user asked for it."""

    name: str
    # The user's own file or folder, in place of the pinned one.
    data: Path | None = None
    variant: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    sample: int | None = None
    seed: int = 0
    # How many whole histories to draw. A sample is then drawn from those.
    histories: int | None = None

    @property
    def encoding(self) -> str | None:
        """The option that every dataset takes: the encoding of the user's files that are not Unicode."""
        return encoding_in(self.options)


class Entry(NamedTuple):
    """All that collection needs to know about a question."""

    id: str
    history: str
    category: str


@dataclass(frozen=True)
class Dataset:
    """An opened dataset: a small index, and histories that load on demand."""

    name: str
    # `name`, with the variant and the name of a user's file: it names the results and the baseline's folder.
    label: str
    variant: str | None
    # Changes whenever the content that is scored does.
    data_hash: str
    # Raised whenever the loader reads the same bytes differently.
    loader_version: int
    rules: ScoringRules
    # The questions asked for (the sample, if there is one), in the dataset's order, a history's together.
    index: tuple[Entry, ...]
    # How many questions there are without a sample.
    total: int
    # The length of each indexed history's text, in characters.
    sizes: Mapping[str, int]
    # A whole history with all its questions, sampled or not.
    load: Callable[[str], History]
    licence: str
    # Whether the licence lets a published bundle carry the dataset's text.
    shareable: bool
    # Facts to record with the run, ready for JSON: a sample's seed and counts, a generator's settings.
    notes: Mapping[str, Any] = field(default_factory=dict)
    # Sentences for the run to show, such as that a quotation matches no message.
    warnings: tuple[str, ...] = ()
    # Of the whole dataset, whatever was drawn: its questions, each history's size, and the hashes of both.
    entries: tuple[Entry, ...] = ()
    all_sizes: Mapping[str, int] = field(default_factory=dict)
    hashes: DataHashes = field(default_factory=DataHashes)
