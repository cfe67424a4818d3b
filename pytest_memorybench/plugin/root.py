"""Finding the project that a pytest run belongs to, here and on a remote worker."""

import contextlib
import os
from collections.abc import Sequence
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


def let_paths_travel(config: pytest.Config) -> None:
    """Give a remote worker the path arguments at which xdist would crash: all that it has not copied by absolute path.

    The worker's folder then stands for our working folder. xdist has no hook for this.
    """
    from xdist import workermanage

    copied, cwd = workermanage.make_reltoroot, config.invocation_params.dir

    def for_worker(roots: Sequence[Path], argument: str) -> str:
        for spelling in (argument, os.path.normpath(cwd / argument)):
            with contextlib.suppress(ValueError):
                return str(copied(roots, [spelling])[0])
        return os.path.relpath(argument, cwd) if Path(argument).is_relative_to(cwd) else argument

    patch = pytest.MonkeyPatch()
    patch.setattr(workermanage, "make_reltoroot", lambda roots, arguments: [for_worker(roots, a) for a in arguments])
    config.add_cleanup(patch.undo)
