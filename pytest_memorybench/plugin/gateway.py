"""When the gateway is up in a pytest run: before any conftest if a flag asks for it, else from the first benchmark."""

import contextlib
import os
from pathlib import Path
from typing import Any

import pytest

from pytest_memorybench.config.options import given
from pytest_memorybench.config.project import project_root, read_table
from pytest_memorybench.config.settings import Settings, resolve
from pytest_memorybench.plugin.running import REMOTE_LINK
from pytest_memorybench.recordings.starting import TAKE_TURNS, lasts_the_run
from pytest_memorybench.support.errors import UsageError


def start_early(config: pytest.Config, args: list[str]) -> None:
    """Start the gateway before any conftest, since one may import a system that makes its client at once."""
    parsed, cwd = config.known_args_namespace, config.invocation_params.dir
    named = (cwd / str(argument).partition("::")[0] for argument in parsed.file_or_dir)
    start = next((Path(os.path.normpath(path)) for path in named if os.path.exists(path)), cwd)  # noqa: PTH110
    root = project_root(config.rootpath if parsed.rootdir or parsed.inifilename else start, otherwise=cwd)
    # A wrong setting is reported later, in the usual way.
    with contextlib.suppress(UsageError):
        settings = resolve(given(parsed), read_table(root), root, cwd, "--mb-")
        if lasts_the_run(settings) and settings.gateway and getattr(parsed, "numprocesses", None):
            args.append("-n0")
        start_for(config, settings)


def start_for(config: pytest.Config, settings: Settings, workers: int = 1) -> None:
    if not lasts_the_run(settings):
        return
    if settings.gateway and workers > 1:
        raise UsageError(TAKE_TURNS)
    if not config.pluginmanager.has_plugin(_Serving.name):
        config.pluginmanager.register(_Serving(config, settings), _Serving.name)


def stop_serving(config: pytest.Config) -> None:
    """Stop the gateway, so that a replay in another process can use its address."""
    if isinstance(serving := config.pluginmanager.get_plugin(_Serving.name), _Serving):
        serving.close()


class _Serving(contextlib.ExitStack):
    name = "memorybench-gateway"

    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        from pytest_memorybench.plugin.links import Filing
        from pytest_memorybench.recordings import environment, files
        from pytest_memorybench.recordings.gateway import serving

        super().__init__()
        environment.as_worker()
        self._for_worker = environment.for_worker()
        if link := config.stash.get(REMOTE_LINK, None):
            files.at_controller = lambda *request: link.fetch(Filing(*request), list[bytes])
        self.enter_context(serving(settings))
        config.add_cleanup(self.close)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: list[Any]) -> None:
        # Only a worker on this machine inherits our variables, and only that may be given the keys.
        for spec in (spec for spec in specs if spec.popen and not spec.via):
            spec.env.update(self._for_worker)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if not session.config.pluginmanager.has_plugin("memorybench-worker"):
            self.close()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Any:
        with self:
            return (yield)
