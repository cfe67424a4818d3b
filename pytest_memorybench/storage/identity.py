"""Whether two runs are the same run: the one check behind resuming, reusing and merging."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pytest_memorybench.storage.manifest import Manifest, ProviderRecord, ResultRecord

_WHAT_RAN = "the providers and datasets"


class Change(NamedTuple):
    """One part of an identity that differs, with its values before and after."""

    what: str
    before: Any
    after: Any

    def __str__(self) -> str:
        return f"{self.what} was {self.before!r} and is now {self.after!r}"


def changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[Change]:
    """The parts in which two identities differ. If other things were run, that is all there is to say."""
    names = [_WHAT_RAN] if before.get(_WHAT_RAN) != after.get(_WHAT_RAN) else {**before, **after}
    return [Change(name, before.get(name), after.get(name)) for name in names if before.get(name) != after.get(name)]


def run_identity(manifest: Manifest) -> dict[str, Any]:
    """All that decides a run's scores, apart from its code and which of the questions it asks."""
    identity: dict[str, Any] = {name: getattr(manifest, name) for name in ("k", "repeats", "sample", "seed")}
    identity[_WHAT_RAN] = ", ".join(sorted(f"{result.provider} on {result.dataset}" for result in manifest.results))
    for result in manifest.results:
        parts = {
            **result.retrieval,
            **(result.answers or {"answerer": None}),
            **result.answer_details,
            "the draw of histories": result.data.notes.get("drawn_histories"),
            **system_identity(result.system),
        }
        identity |= {f"{name} of {result.provider} on {result.dataset}": value for name, value in parts.items()}
    return identity


def system_identity(system: ProviderRecord) -> dict[str, Any]:
    options = {f"the option {name}": value for name, value in system.options.items()}
    models = {f"the settings of {name}": value for name, value in system.model_settings.items()}
    return {"the class": system.target, **options, **models}


def data_identity(result: ResultRecord) -> dict[str, Any]:
    """What decides the sessions that a provider is given."""
    return {part: result.retrieval[part] for part in ("data", "loader")}
