"""Changing environment variables for other code, while ours still reads what the user set."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping

OF_A_TEST = ("PYTEST_CURRENT_TEST", "PYTEST_VERSION")
_OF_PYTEST = (*OF_A_TEST, "PYTEST_XDIST_WORKER", "PYTEST_XDIST_WORKER_COUNT", "PYTEST_XDIST_TESTRUNUID")
# None stands for a variable that was not set.
_before: dict[str, str | None] = {}


def get(name: str) -> str:
    """A variable without the changes of `replaced`. Empty if it was not set."""
    return (_before[name] if name in _before else os.environ.get(name)) or ""


def current() -> dict[str, str]:
    """A copy that any thread may take, although pytest sets and removes a variable around every test."""
    return {name: value for name in list(os.environ) if (value := os.environ.get(name)) is not None}


def original() -> dict[str, str]:
    """The environment without the changes of `replaced`."""
    return {name: value for name, value in {**current(), **_before}.items() if value is not None}


@contextlib.contextmanager
def replaced(changes: Mapping[str, str | None]) -> Iterator[None]:
    """Set or remove variables for a while. Not to be nested."""
    _before.update({name: os.environ.get(name) for name in changes})
    update(changes)
    try:
        yield
    finally:
        update(_before)
        _before.clear()


def update(changes: Mapping[str, str | None]) -> None:
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


@contextlib.contextmanager
def outside_pytest(names: Iterable[str] = _OF_PYTEST) -> Iterator[None]:
    """Remove pytest's variables for a while, since some systems go into a test mode when they see one."""
    hidden = {name: os.environ.pop(name, None) for name in names if name in os.environ}
    try:
        yield
    finally:
        update(hidden)
