"""Making a `Dataset` of histories: its label, hash, index and sample."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_memorybench.core.question import History, ScoringRules
from pytest_memorybench.datasets.base import About, Dataset, DatasetRequest
from pytest_memorybench.datasets.outline import Outline, digest_of, hashes_of, outline, refuse_repeats
from pytest_memorybench.datasets.sampling import draw, draw_histories
from pytest_memorybench.support.errors import UsageError


@dataclass(frozen=True)
class IndexedHistories:
    """Histories as their outlines, and a function from an id to the history."""

    outlines: Sequence[Outline]
    load: Callable[[str], History]
    # How many questions carry each tag.
    tagged: Mapping[str, int] = field(default_factory=dict)


def indexed(histories: Iterable[History], where: str) -> IndexedHistories:
    held = list(histories)
    tagged = Counter(tag for history in held for question in history.questions for tag in question.tags)
    return IndexedHistories([outline(item, where) for item in held], {h.id: h for h in held}.__getitem__, tagged)


def from_histories(
    request: DatasetRequest,
    about: About,
    histories: Iterable[History] | IndexedHistories,
    *,
    loader_version: int,
    rules: ScoringRules | None = None,
    options: Mapping[str, Any] | None = None,
    notes: Mapping[str, Any] | None = None,
    strata: Mapping[str, str] | None = None,
    warnings: Iterable[str] = (),
) -> Dataset:
    """`options` are those that make it another dataset, and so go in its label: by default, all but `encoding`."""
    if options is None:
        options = {name: value for name, value in request.options.items() if name != "encoding"}
    where = str(request.data or request.name)
    if not isinstance(histories, IndexedHistories):
        histories = indexed(histories, where)
    outlines = histories.outlines
    entries = [entry for item in outlines for entry in item.entries]
    refuse_repeats((item.id for item in outlines), "history", where)
    refuse_repeats((entry.id for entry in entries), "question", where)
    if not entries:
        raise UsageError(f"{where} holds no questions, so there is nothing to measure.")
    candidates, of_histories = draw_histories(entries, request.histories, request.seed)
    index, drawn = draw(candidates, request.sample, request.seed, strata)
    chosen = {entry.history for entry in index}
    return Dataset(
        name=request.name,
        label=label_of(request, about, options),
        variant=request.variant,
        data_hash=digest_of([item.digest for item in outlines]),
        loader_version=loader_version,
        rules=rules or ScoringRules(),
        index=index,
        total=len(entries),
        sizes={item.id: item.size for item in outlines if item.id in chosen},
        load=histories.load,
        licence=about.licence,
        # Nothing is known about the licence of a user's own file.
        shareable=about.shareable and request.data is None,
        notes={**(notes or {}), **of_histories, **drawn},
        warnings=tuple(warnings),
        entries=tuple(entries),
        all_sizes={item.id: item.size for item in outlines},
        hashes=hashes_of(outlines),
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
