"""Keeping the garbage collector from walking the same tests and rows again and again, in part during timed calls."""

import atexit
import contextlib
import gc
import sys
from collections.abc import Iterator

import pytest

# New objects between two collections. Python's own 700 or 2,000 are passed every few questions.
_YOUNG_OBJECTS = 20_000


@contextlib.contextmanager
def fewer_collections(config: pytest.Config) -> Iterator[None]:
    young, *older = gc.get_threshold()
    gc.freeze()
    # 0 means that the project has turned collection off.
    gc.set_threshold(young and max(young, _YOUNG_OBJECTS), *older)
    try:
        yield
    finally:
        gc.set_threshold(young, *older)
        # Where the process ends with this run, pytest's own last collections need not walk the tests either.
        if config.invocation_params.args == tuple(sys.argv[1:]):
            atexit.register(gc.unfreeze)
        else:
            gc.unfreeze()
