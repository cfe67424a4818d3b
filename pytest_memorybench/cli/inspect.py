"""`memorybench inspect`: feed one history to a reference method, and print what it holds."""

import argparse
from collections.abc import Sequence

from pytest_memorybench.cli.shared import add_flags, owner_of, show_spending
from pytest_memorybench.config.options import DATA, SPENDING, SYSTEM, command_options
from pytest_memorybench.config.settings import Settings
from pytest_memorybench.core.errors import Unavailable
from pytest_memorybench.core.question import History
from pytest_memorybench.core.types import Memory, Query, Session
from pytest_memorybench.datasets.base import DatasetRequest
from pytest_memorybench.datasets.registry import open_dataset
from pytest_memorybench.engine.workbench import Workbench
from pytest_memorybench.hosting.registry import ProviderSpec, resolve_providers
from pytest_memorybench.methods.shared.base import Method, ModelMethod
from pytest_memorybench.models.runtime import Runtime
from pytest_memorybench.providers.catalog import BUILT_IN
from pytest_memorybench.support.errors import UsageError, unknown_name

_METHODS = [name for name, target in BUILT_IN.items() if target.startswith("pytest_memorybench.methods.")]


def configure(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, *command_options(SYSTEM, DATA, SPENDING, but=["sweep"]), "k")
    parser.add_argument("--dataset", default="smoke", metavar="NAME", help="the dataset (smoke)")
    parser.add_argument("--history", metavar="ID", help="the history to ingest (the first)")
    parser.add_argument("--sessions", type=int, metavar="N", help="stop after this many sessions")
    parser.add_argument("--search", action="append", default=[], metavar="TEXT", help="also show this search")


def run(args: argparse.Namespace) -> int:
    owner = owner_of(args)
    settings = owner.settings
    if args.sessions is not None and args.sessions < 1:
        raise UsageError(f"--sessions must be at least 1, not {args.sessions}.")
    spec = _method(settings, owner.runtime)
    history = _history(args, settings)
    sessions = history.sessions[: args.sessions]
    with owner, Workbench(settings, spec.runtime) as bench, bench.opened(spec, history.id) as provider:
        for session in sessions:
            provider.add(session)
        # Part of the way through a history, what is still buffered is worth seeing.
        if len(sessions) == len(history.sessions) or args.search:
            provider.wait_until_searchable()
        _print_contents(spec.name, provider.handle.instance, history, sessions)
        for text in args.search:
            memories = provider.search(Query(text, None), settings.k)
            _print_list(f"Search for {text!r}", [_found(memory) for memory in memories])
    show_spending(owner)
    return 0


def _method(settings: Settings, runtime: Runtime) -> ProviderSpec:
    specs = resolve_providers(settings, runtime)
    if len(specs) > 1 or specs[0].target not in [BUILT_IN[name] for name in _METHODS] or "python" in specs[0].options:
        raise UsageError(f"Pass --provider with one of the reference methods: {', '.join(_METHODS)}.")
    try:
        specs[0].preflight()
    except Unavailable as reason:
        raise UsageError(str(reason)) from None
    return specs[0]


def _history(args: argparse.Namespace, settings: Settings) -> History:
    dataset = open_dataset(DatasetRequest(args.dataset, settings.data, settings.variant, settings.data_option))
    wanted = next(iter(dataset.sizes), "") if args.history is None else args.history
    if wanted not in dataset.sizes:
        raise unknown_name(f"history of {dataset.label}:", wanted, dataset.sizes)
    return dataset.load(wanted)


def _print_contents(name: str, method: Method, history: History, sessions: Sequence[Session]) -> None:
    turns = sum(len(session.turns) for session in sessions)
    print(_safe(f"{name} after {len(sessions)} of {len(history.sessions)} sessions of {history.id} ({turns} turns)"))
    for heading, lines in method.describe().items():
        _print_list(heading, lines)
    if counts := [f"{counter} {count}" for counter, count in method.counters.items() if "embeddings" not in counter]:
        print(f"\nCounts: {', '.join(counts)}")
    if isinstance(method, ModelMethod) and method.options.needs_model:
        steps, fallbacks = method.model.steps, method.model.fallbacks
        _print_list("Model steps", [f"{step}: {count}, {fallbacks[step]} fell back" for step, count in steps.items()])


def _print_list(heading: str, lines: Sequence[str]) -> None:
    print(f"\n{_safe(heading)} ({len(lines)})")
    for number, line in enumerate(lines, 1):
        print(f"{number:4}. " + "\n      ".join(map(_safe, line.splitlines())))


def _found(memory: Memory) -> str:
    date = f" {memory.time:%Y-%m-%d}" if memory.time else ""
    return f"[{', '.join(memory.sources) or 'no sources'}]{date} {memory.text}"


def _safe(text: str) -> str:
    """Control characters in a dataset or a reply must not drive the terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
