"""Finding the project that a pytest run belongs to."""

import os
from pathlib import Path

import pytest

from pytest_memorybench.config.project import project_root


def root_of(config: pytest.Config) -> Path:
    """The folder with the project's settings and baselines.

    pytest's own rootdir will not do. It is chosen before our flags are known, so the path in `--mb-out /tmp/run`
    passes for a test's and moves it, and a run that finds no baseline there would pass.
    """
    if config.option.rootdir or config.option.inifilename:
        return project_root(config.rootpath)
    cwd = config.invocation_params.dir
    named = [Path(os.path.normpath(cwd / argument.partition("::")[0])) for argument in config.args]
    folders = [path if path.is_dir() else path.parent for path in named if os.path.exists(path)]  # noqa: PTH110
    start = Path(os.path.commonpath(folders)) if len({folder.anchor for folder in folders}) == 1 else cwd
    return project_root(start, otherwise=cwd if start.is_relative_to(cwd) else start)
