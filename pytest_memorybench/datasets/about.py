"""What a dataset says about itself without being opened. Each dataset's module has one, named `ABOUT`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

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
