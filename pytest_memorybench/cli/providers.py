"""`memorybench providers`: every provider that has a name, and what each lacks. Nothing is constructed or contacted."""

import argparse

from tabulate import tabulate

from pytest_memorybench.cli import shared
from pytest_memorybench.config.settings import Settings
from pytest_memorybench.core.errors import Unavailable
from pytest_memorybench.hosting.registry import find_provider, known_providers
from pytest_memorybench.providers.catalog import BUILT_IN
from pytest_memorybench.support.errors import UsageError, describe_exception
from pytest_memorybench.support.secrets import redact


def configure(parser: argparse.ArgumentParser) -> None:
    """It takes no arguments."""


def run(args: argparse.Namespace) -> int:
    settings = shared.settings_from(args)
    rows = [("provider", "from", "state", "")]
    for name in known_providers(settings):
        state, lacks = _state(name, settings)
        rows.append((name, _origin(name, settings), state, " ".join(redact(lacks).split())))
    print(tabulate(rows, tablefmt="plain", disable_numparse=True))
    print("\nReady means that its packages, keys and options are there. No server was contacted.")
    return 0


def _origin(name: str, settings: Settings) -> str:
    if name in settings.providers:
        return "pyproject.toml"
    return "built in" if name in BUILT_IN else "entry point"


def _state(name: str, settings: Settings) -> tuple[str, str]:
    try:
        find_provider(name, settings).preflight()
    except (Unavailable, UsageError) as lacking:
        return "not ready", str(lacking)
    except Exception as error:  # one broken plugin must not hide the others
        return "not ready", describe_exception(error)
    return "ready", ""
