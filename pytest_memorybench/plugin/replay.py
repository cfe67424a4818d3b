"""The pytest process that replays a run for `engine.replay`, and how that process knows what it is."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

from pytest_memorybench.config.request import Request
from pytest_memorybench.engine.replay import LEFT_OUT, Replay, questions_to_replay, set_clock_back
from pytest_memorybench.plugin.links import Welcome

_WITHOUT_WORKING_FOLDER = "import sys; del sys.path[0]; import pytest; sys.exit(pytest.console_main())"


def launch(config: pytest.Config, request: Request, replay: Replay) -> tuple[Sequence[str], Mapping[str, str]]:
    """The command that replays this run, and what it needs in its environment."""
    own = {"recordings": replay.recordings, "record": "none", "out": replay.folder}
    program, *arguments = request.later().without(*LEFT_OUT).setting(own).command()
    arguments[:0] = ["-p", __name__]
    dsession: Any = config.pluginmanager.get_plugin("dsession")
    if dsession:
        # A socket server takes no connection while it has one.
        dsession.nodemanager.teardown_nodes()
    if config.pluginmanager.has_plugin("cacheprovider"):
        arguments[:0] = ["-o", f"cache_dir={replay.folder.parent / 'cache'}"]
    # -m puts the working folder on the import path, where `pytest` does not.
    start = ["-m", program] if str(Path.cwd()) in sys.path else ["-c", _WITHOUT_WORKING_FOLDER]
    return [sys.executable, *start, *arguments], {}


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests() -> None:
    """Only a replay and its workers load this file as a plugin."""
    set_clock_back()


def become_replay(welcome: Welcome) -> None:
    """If this process is a replay, narrow its settings to that: the same questions, and no answers or gate."""
    if (questions := questions_to_replay()) is None:
        return
    # Flags could not undo what the project's own files ask for.
    for chosen, kept in ((welcome.given, ("out", "record")), (welcome.table, ())):
        for name in [name for name in chosen if name.replace("_", "-") in LEFT_OUT and name not in kept]:
            del chosen[name]
    welcome.only = questions
    welcome.is_replay = True
