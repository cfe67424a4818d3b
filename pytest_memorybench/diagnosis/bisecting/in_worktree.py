"""A pytest plugin for the runs in a worktree. It keeps the measurement the same, whatever the commit's files say."""

import os
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any

import msgspec
import pytest

from pytest_memorybench.config.options import OPTIONS, UNSET

TASK = "MEMORYBENCH_BISECT_TASK"
# The parameter that a test has for each question. Other tests in a suite's file are left out.
_CASE = "_memorybench_case"
# Other plugins' options that would spread the run over processes, or cut it short.
_PLAIN_RUN = {"numprocesses": 0, "maxfail": 0, "timeout": 0, "update_snapshots": False, "keyword": "", "markexpr": ""}


class Data(msgspec.Struct):
    """A dataset as a marker asks for it."""

    name: str
    data: str | None = None
    variant: str | None = None
    options: dict[str, Any] = {}


class Task(msgspec.Struct):
    provider: str
    # The file for the `Report`.
    report: str
    # The settings to set aside.
    unset: list[str]
    # The dataset's name, where questions are asked; and the data, once the bad commit has shown which it is.
    dataset: str | None = None
    data: Data | None = None
    worktree: str = ""
    checkout: str = ""


class Report(msgspec.Struct):
    # By the dataset's label.
    data: dict[str, Data] = {}
    # Of each test that ran: "passed", "missed" for a failed assertion, or "error".
    outcomes: list[str] = []


def pytest_configure(config: pytest.Config) -> None:
    if not hasattr(sys.modules.get("sitecustomize"), "WorktreeFinder"):
        raise pytest.UsageError("This Python did not load our sitecustomize, so it may import another commit's code.")
    config.pluginmanager.register(_Measurement(config))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    task, options = _task(), vars(config.option)
    options.update({name: value for name, value in _PLAIN_RUN.items() if name in options})
    options.update({OPTIONS[name].destination: UNSET for name in task.unset})
    options[OPTIONS["provider"].destination] = [task.provider]
    return (yield)


def _task() -> Task:
    return msgspec.json.decode(os.environ[TASK], type=Task)


class _Measurement:
    def __init__(self, config: pytest.Config) -> None:
        self._config, self._task, self._report = config, _task(), Report()

    @pytest.hookimpl(tryfirst=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        task, test = self._task, metafunc.definition
        marker = test.get_closest_marker("memorybench")
        if marker is None or "ability" in marker.kwargs:
            return
        if task.data and task.dataset in (*marker.args, marker.kwargs.get("dataset")):
            same = {"data": task.data.data, "variant": task.data.variant, **task.data.options}
            test.add_marker(pytest.mark.memorybench(task.dataset, **same), append=False)
        elif isinstance(name := marker.kwargs.get("data"), str | Path):
            path = Path(os.path.normpath(test.path.parent / name))
            if not path.exists():
                # Data that was never committed, or that lies beside the checkout.
                lent = Path(task.checkout, os.path.relpath(path, task.worktree)).resolve()
                test.add_marker(pytest.mark.memorybench(*marker.args, **{**marker.kwargs, "data": lent}), append=False)

    def pytest_collection_modifyitems(self, items: list[pytest.Function]) -> None:
        if self._task.dataset:
            items[:] = [item for item in items if hasattr(item, "callspec") and _CASE in item.callspec.params]

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        worker: Any = self._config.pluginmanager.get_plugin("memorybench-worker")
        if self._task.dataset and session.items and not self._task.data:
            self._report.data = msgspec.convert(worker.planner.plan().requests, dict[str, Data])

    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        if call.excinfo:
            self._report.outcomes.append("missed" if call.excinfo.errisinstance(AssertionError) else "error")
        elif call.when == "call":
            self._report.outcomes.append("passed")

    def pytest_sessionfinish(self) -> None:
        Path(self._task.report).write_bytes(msgspec.json.encode(self._report))
