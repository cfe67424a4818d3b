"""The pytest process that replays a run for `engine.replay`, and how that process knows what it is."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

from pytest_memorybench.config.request import Request
from pytest_memorybench.engine.replay import LEFT_OUT
from pytest_memorybench.plugin.links import Welcome
from pytest_memorybench.storage.folder import RunFolder

# Holds the folder of the run to replay. Flags could not undo what the project's own files ask for.
_ORIGINAL = "MEMORYBENCH_REPLAY_OF"
_WITHOUT_WORKING_FOLDER = "import sys; del sys.path[0]; import pytest; sys.exit(pytest.console_main())"


def launch(
    config: pytest.Config, request: Request, original: RunFolder, folder: Path
) -> tuple[Sequence[str], Mapping[str, str]]:
    """The command that replays the run in `original` into `folder`, and what it needs in its environment."""
    program, *arguments = request.later().without(*LEFT_OUT).setting({"record": "none", "out": folder}).command()
    dsession: Any = config.pluginmanager.get_plugin("dsession")
    if dsession:
        # A socket server takes no connection while it has one.
        dsession.nodemanager.teardown_nodes()
    if config.pluginmanager.has_plugin("cacheprovider"):
        arguments[:0] = ["-o", f"cache_dir={folder.parent / 'cache'}"]
    # -m puts the working folder on the import path, where `pytest` does not.
    start = ["-m", program] if str(Path.cwd()) in sys.path else ["-c", _WITHOUT_WORKING_FOLDER]
    return [sys.executable, *start, *arguments], {_ORIGINAL: str(original.path)}


def become_replay(welcome: Welcome) -> None:
    """If this process is a replay, narrow its settings to that: the same questions, and no answers or gate."""
    if (original := os.environ.get(_ORIGINAL)) is None:
        return
    for chosen, kept in ((welcome.given, ("out", "record")), (welcome.table, ())):
        for name in [name for name in chosen if name.replace("_", "-") in LEFT_OUT and name not in kept]:
            del chosen[name]
    results = RunFolder(Path(original)).read_manifest().results
    welcome.only = [(*each.key, question) for each in results if each.replies() for question in each.questions]
    welcome.is_replay = True
