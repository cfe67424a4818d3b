"""Making a `Dataset` of histories: its label, hash, index and sample."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_memorybench.core.errors import UsageError
from pytest_memorybench.core.question import History, ScoringRules
from pytest_memorybench.datasets.about import About
from pytest_memorybench.datasets.base import Dataset, DatasetRequest
from pytest_memorybench.datasets.outline import Outline, digest_of, outline, refuse_repeats
from pytest_memorybench.datasets.sampling import draw


def from_histories(
    request: DatasetRequest,
    about: About,
    histories: Iterable[History],
    *,
    loader_version: int,
    rules: ScoringRules | None = None,
    options: Mapping[str, Any] | None = None,
    notes: Mapping[str, Any] | None = None,
) -> Dataset:
    """A dataset that is held in memory. See `from_outlines` for `options`."""
    held = list(histories)
    outlines = [outline(history, str(request.data or request.name)) for history in held]
    load = {history.id: history for history in held}.__getitem__
    return from_outlines(
        request, about, outlines, load, loader_version=loader_version, rules=rules, options=options, notes=notes
    )


def from_outlines(
    request: DatasetRequest,
    about: About,
    outlines: Sequence[Outline],
    load: Callable[[str], History],
    *,
    loader_version: int,
    rules: ScoringRules | None = None,
    options: Mapping[str, Any] | None = None,
    notes: Mapping[str, Any] | None = None,
    strata: Mapping[str, str] | None = None,
) -> Dataset:
    """A dataset whose histories `load` gives on demand.

    `options` are those that make it another dataset, and so belong in its label: by default, all that were given.
    """
    where = str(request.data or request.name)
    entries = [entry for item in outlines for entry in item.entries]
    refuse_repeats((item.id for item in outlines), "history", where)
    refuse_repeats((entry.id for entry in entries), "question", where)
    if not entries:
        raise UsageError(f"{where} holds no questions, so there is nothing to measure.")
    index, drawn = draw(entries, request.sample, request.seed, strata)
    indexed = {entry.history for entry in index}
    return Dataset(
        name=request.name,
        label=label_of(request, about, request.options if options is None else options),
        variant=request.variant,
        data_hash=digest_of([item.digest for item in outlines]),
        loader_version=loader_version,
        rules=rules or ScoringRules(),
        index=index,
        total=len(entries),
        sizes={item.id: item.size for item in outlines if item.id in indexed},
        load=load,
        licence=about.licence,
        # Nothing is known about the licence of a user's own file.
        shareable=about.shareable and request.data is None,
        notes={**(notes or {}), **drawn},
    )


def label_of(request: DatasetRequest, about: About, options: Mapping[str, Any]) -> str:
    """Such as `locomo`, `locomo-audited`, `custom-support` or `beam-tier-500k`."""
    parts = [request.name, request.variant, request.data and _name_of(request.data, about)]
    parts += [f"{name}-{_spelt(options[name])}" for name in sorted(options)]
    return "-".join(part for part in parts if part)


def _name_of(data: Path, about: About) -> str:
    name = data.resolve().name if data.name in ("", "..") else data.name
    stem = name if data.is_dir() else Path(name.removesuffix(".gz")).stem
    return f"{stem}.data" if stem in about.variants else stem


def _spelt(value: Any) -> str:
    if isinstance(value, (list, tuple)):
        return "_".join(map(_spelt, value))
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True, default=str)
