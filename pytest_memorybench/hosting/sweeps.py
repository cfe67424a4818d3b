"""The arms of a sweep, and which of them may share an ingest."""

import inspect
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from pytest_memorybench.config.options import OPTIONS
from pytest_memorybench.config.values import json_or_text
from pytest_memorybench.providers.signatures import is_built_in
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.secrets import redact_data

MOST_ARMS = 256


@dataclass(frozen=True)
class SweepArm:
    """One point of a provider's grid."""

    name: str
    options: Mapping[str, Any]
    k: int | None
    # Its name without what changes only the search. Arms with the same one store the same memories.
    ingest: str
    # The arguments of `retune`; None if the provider has no option that can change after the ingest.
    tuning: Mapping[str, Any] | None


def arms_of(
    name: str, factory: Any, options: Mapping[str, Any], sweeps: Mapping[str, Sequence[str]]
) -> Iterator[SweepArm]:
    """Every combination of the swept values. `factory` is None where this process cannot inspect the provider."""
    if (size := math.prod(map(len, sweeps.values()))) > MOST_ARMS:
        raise UsageError(f"These sweeps give {name} {size:,} arms, and the limit is {MOST_ARMS}. Sweep fewer values.")
    tunable = _search_options(factory)
    # What `retune` is not given would fall back to its own default. A built-in provider's keeps the rest.
    defaults = {key: value for key, value in _parameters(factory).items() if value is not None}
    fixed = {**defaults, **options} if tunable & sweeps.keys() and not is_built_in(factory) else {}
    # A provider's own option of that name goes first.
    depth = set() if "k" in _parameters(factory) else {"k"}
    for point in itertools.product(*(_labelled(option, texts) for option, texts in sweeps.items())):
        labels = {option: label for option, (label, _) in zip(sweeps, point, strict=True)}
        values = {option: value for option, (_, value) in zip(sweeps, point, strict=True)}
        k = _checked_k(values.pop("k")) if depth & set(values) else None
        yield SweepArm(
            name=name + "".join(labels.values()),
            options=values,
            k=k,
            ingest=name + "".join(label for option, label in labels.items() if option not in tunable | depth),
            tuning={key: value for key, value in (fixed | values).items() if key in tunable} if tunable else None,
        )


def _labelled(option: str, texts: Sequence[str]) -> list[tuple[str, Any]]:
    # An arm's name goes into baselines and reports, so a value that holds a secret or a path is numbered instead.
    values = list(map(json_or_text, texts))
    secret = redact_data({option: values}) != {option: values}
    plain = not secret and not any("@" in text or PurePath(text).is_absolute() for text in texts)
    return [(f"+{option}={texts[n] if plain else n + 1}", value) for n, value in enumerate(values)]


def _checked_k(value: object) -> int:
    try:
        return int(OPTIONS["k"].read(value))
    except ValueError as error:
        raise UsageError(f"In --mb-sweep, k must be {error}, not {value!r}.") from None


def _search_options(factory: Any) -> set[str]:
    """The options that an instance can change after its ingest."""
    if is_built_in(factory):
        return set(getattr(factory, "search_options", ()))
    return set(list(_parameters(getattr(factory, "retune", None)))[1:])


def _parameters(function: Any) -> dict[str, Any]:
    """Its named parameters, each with its default or None."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return {}
    named = (each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL))
    return {each.name: None if each.default is each.empty else each.default for each in named}
