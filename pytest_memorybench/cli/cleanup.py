"""`memorybench cleanup`: list, or delete, the namespaces that earlier runs left behind."""

import argparse
import math
import time
from collections.abc import Iterable

from pytest_memorybench.cli import shared
from pytest_memorybench.config.options import SYSTEM, command_options
from pytest_memorybench.config.spelling import for_command
from pytest_memorybench.core.errors import ProviderError, Unavailable
from pytest_memorybench.core.provider import NAMESPACE
from pytest_memorybench.hosting.handle import ProviderHandle
from pytest_memorybench.hosting.liveness import is_kept, is_live
from pytest_memorybench.hosting.registry import ProviderSpec, check_providers, resolve_providers
from pytest_memorybench.models.runtime import runtime_for
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.secrets import redact

_OPTIONS = command_options(SYSTEM, but=["sweep", "recordings"])
_FLAGS = [f"--{name}" for name in _OPTIONS]


def configure(parser: argparse.ArgumentParser) -> None:
    shared.add_flags(parser, *_OPTIONS)
    parser.add_argument("--yes", action="store_true", help="delete the stale namespaces; without it they are listed")
    parser.add_argument("--kept", action="store_true", help="also those that a run kept with --mb-keep")
    parser.add_argument(
        "--older-than", type=float, default=24.0, metavar="HOURS", help="only of runs that began this long ago (24)"
    )


def run(args: argparse.Namespace) -> int:
    if not math.isfinite(args.older_than) or args.older_than < 0:
        raise UsageError(f"--older-than must be a number of hours, 0 or more, not {args.older_than:g}.")
    settings = shared.settings_from(args)
    if not settings.provider:
        raise UsageError("Name the provider to clean up: --provider NAME.")
    succeeded = True
    specs = resolve_providers(settings, runtime_for(settings))
    unavailable = check_providers(specs)
    for spec in specs:
        try:
            if spec.name in unavailable:
                raise Unavailable(unavailable[spec.name])
            succeeded &= _clean(spec, args, settings.timeout)
        except (Unavailable, ProviderError) as error:
            print(f"{spec.name}: not cleaned: {for_command(redact(str(error)), _FLAGS)}")
            succeeded = False
    return 0 if succeeded else 1


def _clean(spec: ProviderSpec, args: argparse.Namespace, timeout: float | None) -> bool:
    names = _namespaces(spec, timeout)
    if names is None:
        print(f"{spec.name}: has no namespaces() to list what it stores, so there is nothing to clean up here.")
        return True
    stale, spared, deleted = 0, 0, []
    for name in names:
        if (ours := NAMESPACE.fullmatch(name)) is None:
            continue
        hours = (time.time() - int(ours["started"], 16)) / 3600
        # Only now, since a run may have been resumed while the names before this one were deleted.
        reason = _why_spared(ours["run"], hours, args)
        spared += reason is not None
        stale += reason is None
        state = f"stays: {reason}" if reason else "delete() called" if args.yes else "stale"
        if args.yes and not reason:
            try:
                _delete(spec, name, timeout)
                deleted.append(name)
            except ProviderError as error:
                state = f"NOT DELETED: {error}"
        print(f"{name}  {max(hours, 0):7.1f} h  {state}", flush=True)
    gone = _count_gone(spec, deleted, timeout)
    done = f"{gone} deleted, {stale - gone} failed" if args.yes else f"{stale} stale"
    advice = " Pass --yes to delete the stale ones." if stale and not args.yes else ""
    print(f"{spec.name}: {done}, {spared} spared, {len(names) - stale - spared} not made by this tool.{advice}")
    return not args.yes or gone == stale


def _count_gone(spec: ProviderSpec, deleted: list[str], timeout: float | None) -> int:
    """Count the deleted names that the provider no longer lists, and print the others."""
    left = sorted(set(deleted).intersection(_namespaces(spec, timeout) or ())) if deleted else []
    for name in left:
        print(f"{name}  NOT DELETED: namespaces() still lists it. If the store deletes in the background, look again.")
    return len(deleted) - len(left)


def _namespaces(spec: ProviderSpec, timeout: float | None) -> list[str] | None:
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


def _why_spared(run_id: str, hours: float, args: argparse.Namespace) -> str | None:
    if is_live(run_id):
        return "its run is still going"
    if is_kept(run_id) and not args.kept:
        return "kept on purpose (see --kept)"
    return "its run may be going on another machine (see --older-than)" if hours < args.older_than else None


def _delete(spec: ProviderSpec, name: str, timeout: float | None) -> None:
    handle = ProviderHandle(spec.create, name, timeout)
    handle.close()
    if not handle.abilities.delete:
        raise ProviderError("The provider has namespaces() but no delete().")
