"""The `memorybench` command. A command's module is imported only when it is run.

Each module has `configure(parser)`, which adds its arguments, and `run(args)`, which returns the exit code.
"""

import argparse
import importlib
import io
import sys
from collections.abc import Sequence
from typing import NoReturn

from pytest_memorybench import __version__
from pytest_memorybench.core.errors import MemorybenchError, UsageError
from pytest_memorybench.core.secrets import redact

COMMANDS = {
    "init": "write the suites, settings, a provider and a CI workflow into this project",
    "fetch": "download datasets ahead of time",
    "datasets": "list the datasets, with size, licence and whether each is cached",
    "validate": "list every problem in a dataset file of your own",
    "providers": "list the providers, and what each lacks",
    "check": "test that a provider has the properties that scores depend on",
    "cleanup": "list or delete the namespaces that earlier runs left behind",
    "inspect": "print what a reference method holds after a history",
    "score": "judge saved answers again, without a provider",
    "audit-judge": "measure a judge on answers whose truth is known",
    "compare": "compare runs or baselines, question by question",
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
    try:
        return _dispatch(arguments)
    except BrokenPipeError:
        return 1
    except (MemorybenchError, OSError) as error:
        print(f"memorybench: {redact(str(error))}", file=sys.stderr)
        return 4 if isinstance(error, (UsageError, FileNotFoundError)) else 1
    except KeyboardInterrupt:
        print("memorybench: interrupted", file=sys.stderr)
        return 2


def _dispatch(arguments: list[str]) -> int:
    parser = _Parser(prog="memorybench", description="Work with memory benchmarks, their providers and their runs.")
    parser.add_argument("--version", action="version", version=f"pytest-memorybench {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if arguments[:1] == [name]:
            module = importlib.import_module(f"pytest_memorybench.cli.{name.replace('-', '_')}")
            module.configure(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(arguments)
    return int(args.run(args))
