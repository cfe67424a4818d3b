"""Finding the namespaces that earlier runs left behind, and deleting them."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

from pytest_memorybench.core.errors import ProviderError
from pytest_memorybench.core.provider import NAMESPACE
from pytest_memorybench.hosting.handle import ProviderHandle
from pytest_memorybench.hosting.liveness import is_kept, is_live
from pytest_memorybench.hosting.registry import ProviderSpec


@dataclass(frozen=True)
class Found:
    """A namespace that this tool made."""

    name: str
    # Since its run began.
    hours: float
    # Why it must stay; None for a stale one.
    spared: str | None


def list_namespaces(spec: ProviderSpec, timeout: float | None = None) -> list[str] | None:
    """All the names that the provider reports, ours or not. None where it cannot list them."""
    listing = spec.list_namespaces
    if listing is None:
        return None
    # A handle without an instance: its time limit, its event loop and its wording of errors.
    caller = ProviderHandle(lambda _: None, "", timeout)
    try:
        names = caller.call("namespaces", listing)
    finally:
        caller.close()
    if names is None and "python" in spec.options:
        return None
    if isinstance(names, (str, bytes)) or not isinstance(names, Iterable):
        raise ProviderError(f"namespaces() must return a list of names, not {type(names).__name__}.")
    return sorted({name for name in names if isinstance(name, str)})


def examine(name: str, older_than_hours: float, include_kept: bool) -> Found | None:
    """None for a name that this tool did not make."""
    ours = NAMESPACE.fullmatch(name)
    if ours is None:
        return None
    hours = (time.time() - int(ours["started"], 16)) / 3600
    if is_live(ours["run"]):
        return Found(name, hours, "its run is still going")
    if is_kept(ours["run"]) and not include_kept:
        return Found(name, hours, "kept on purpose (see --kept)")
    if hours < older_than_hours:
        return Found(name, hours, "its run may be going on another machine (see --older-than)")
    return Found(name, hours, None)


def delete(spec: ProviderSpec, name: str, timeout: float | None = None) -> None:
    handle = ProviderHandle(spec.create, name, timeout)
    deletes = handle.abilities.delete
    handle.close()
    if not deletes:
        raise ProviderError("The provider has namespaces() but no delete().")
