"""`memorybench check`: does a provider have the properties that scores depend on?"""

import argparse
import textwrap
from collections import Counter
from collections.abc import Sequence

from hypothesis.configuration import set_hypothesis_home_dir

from pytest_memorybench.cli import shared
from pytest_memorybench.config.options import SPENDING, SYSTEM, command_options
from pytest_memorybench.config.spelling import for_command
from pytest_memorybench.conformance import PROPERTIES, Checker, bound
from pytest_memorybench.core.errors import ProviderError, Unavailable
from pytest_memorybench.hosting.registry import ProviderSpec, check_providers, resolve_providers
from pytest_memorybench.support.errors import unknown_name
from pytest_memorybench.support.paths import cache_dir
from pytest_memorybench.support.secrets import redact

_OPTIONS = command_options(SYSTEM, SPENDING, but=["sweep"])
_FLAGS = [f"--{name}" for name in _OPTIONS]
_LABELS = {"passed": "ok", "failed": "FAILED", "skipped": "n/a"}


def configure(parser: argparse.ArgumentParser) -> None:
    shared.add_flags(parser, *_OPTIONS)
    parser.add_argument("--property", action="append", metavar="NAME", help=f"only this: {', '.join(PROPERTIES)}")


def run(args: argparse.Namespace) -> int:
    names = shared.comma_separated(args.property or PROPERTIES)
    for name in names:
        if name not in PROPERTIES:
            raise unknown_name("property", name, PROPERTIES)
    # Or it would leave a folder wherever the command is run.
    set_hypothesis_home_dir(cache_dir() / "hypothesis")
    with shared.owner_of(args).serving() as owner:
        specs = resolve_providers(owner.settings, owner.runtime)
        skipped = check_providers(specs)
        for spec in specs:
            print(_skipped(spec, skipped[spec.name]) if spec.name in skipped else bound(spec.name, len(names)))
        try:
            verdicts = [_check(spec, names) for spec in specs if spec.name not in skipped]
        finally:
            shared.show_spending(owner)
    # Where every provider was skipped, nothing has been shown to be sound.
    return 0 if True in verdicts and False not in verdicts else 1


def _check(spec: ProviderSpec, names: Sequence[str]) -> bool | None:
    """Whether the provider passed; None if it was skipped."""
    print(f"\n{spec.name}", flush=True)
    counts: Counter[str] = Counter()
    try:
        with Checker(spec) as checker:
            for name in names:
                outcome = checker.check(name)
                counts[outcome.status] += 1
                said = outcome.explanation if outcome.status == "skipped" else PROPERTIES[name].claim
                print(f"  {_LABELS[outcome.status]:<7}{name:<20}{said}", flush=True)
                if outcome.status == "failed":
                    print(textwrap.indent(for_command(outcome.explanation, _FLAGS), " " * 9), flush=True)
    except (Unavailable, ProviderError) as error:
        if isinstance(error, Unavailable) and not counts:
            print(_skipped(spec, str(error)))
            return None
        print(f"{spec.name}: stopped: {for_command(redact(str(error)), _FLAGS)}")
        return False
    print(
        f"{spec.name}: {counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} not applicable "
        f"(used {checker.calls:,} calls, {checker.turns:,} turns)"
    )
    return not counts["failed"]


def _skipped(spec: ProviderSpec, reason: str) -> str:
    return f"{spec.name}: skipped: {for_command(redact(reason), _FLAGS)}"
