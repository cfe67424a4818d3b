"""The `memorybench` command. A command's module is imported only when it is run.

Each module has `configure(parser)`, which adds its arguments, and `run(args)`, which returns the exit code.
"""

import argparse
import importlib
import io
import re
import sys
from collections.abc import Sequence
from typing import NoReturn

from pytest_memorybench.config.spelling import for_command
from pytest_memorybench.support.errors import MemorybenchError, UsageError
from pytest_memorybench.support.secrets import redact
from pytest_memorybench.support.signals import termination_as_interrupt
from pytest_memorybench.support.version import VERSION

COMMANDS = {
    "init": "write the suites, settings, a provider and a CI workflow into this project",
    "fetch": "download datasets ahead of time",
    "datasets": "list the datasets, with size, licence and whether each is cached",
    "import": "turn chat logs into a dataset, with planted facts or drafted questions",
    "validate": "list every problem in a dataset file of your own",
    "providers": "list the providers, and what each lacks",
    "check": "test that a provider has the properties that scores depend on",
    "cleanup": "list or delete the namespaces that earlier runs left behind",
    "inspect": "print what a reference method holds after a history",
    "score": "judge saved answers again, without a provider",
    "audit-judge": "measure a judge on answers whose truth is known",
    "audit-store": "find duplicates, secrets and junk in the export of a store in use",
    "bisect": "find the commit that lost a run's questions, and write a test that shows it",
    "diagnose": "say at which stage a failing run lost each question",
    "compare": "compare runs or baselines, question by question",
    "trend": "show how scores, latency and cost moved over the commits",
    "report": "draw runs as one HTML page",
    "merge": "join a run's shards, and gate the whole",
    "publish": "pack a run into a bundle that anyone can check",
    "verify": "recompute a bundle's scores",
    "leaderboard": "rank the bundles in a folder",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    flags: set[str] = set()
    try:
        with termination_as_interrupt():
            return _dispatch(arguments, flags)
    except BrokenPipeError:
        return 1
    except (MemorybenchError, OSError) as error:
        print(f"memorybench: {for_command(redact(str(error)), flags)}", file=sys.stderr)
        return 4 if isinstance(error, (UsageError, FileNotFoundError)) else 1
    except KeyboardInterrupt:
        print("memorybench: interrupted", file=sys.stderr)
        return 2


def _dispatch(arguments: list[str], flags: set[str]) -> int:
    """`flags` is given those of the chosen command."""
    parser = _Parser(prog="memorybench", description="Work with memory benchmarks, their providers and their runs.")
    parser.add_argument("--version", action="version", version=f"pytest-memorybench {VERSION}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if arguments[:1] == [name]:
            module = importlib.import_module(f"pytest_memorybench.cli.{name.replace('-', '_')}")
            module.configure(command)
            flags.update(re.findall(r"--[\w-]+", command.format_usage()))
            command.set_defaults(run=module.run, arguments=arguments)
    args = parser.parse_args(arguments)
    return int(args.run(args))
