"""Finding the project that a pytest run belongs to."""

import os
from pathlib import Path

import pytest

from pytest_memorybench.runs.settings import project_root

_PYTEST_FILES = ("pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "setup.cfg", "setup.py")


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
    for names in (("pyproject.toml",), _PYTEST_FILES):
        for folder in (start, *start.parents):
            if any((folder / name).is_file() for name in names):
                return folder
    return cwd if start.is_relative_to(cwd) else start
