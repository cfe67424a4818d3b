"""How the fixtures of a dataset learn which question the running test is about."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from pytest_memorybench.plugin.cases import Case
    from pytest_memorybench.plugin.links import ChannelLink

DATASET_FIXTURES = ("question", "provider", "retrieval", "answer")
# Set by the worker. To get it from `request` or from a parameter's own fixture would slow every test down.
RUNNING: ContextVar[Case | None] = ContextVar("memorybench_case", default=None)
# Set on a worker that shares no files with the controller.
REMOTE_LINK: pytest.StashKey[ChannelLink] = pytest.StashKey()


def running_case() -> Case:
    if (case := RUNNING.get()) is None:
        pytest.fail('This fixture needs a dataset: add pytestmark = pytest.mark.memorybench("locomo").', pytrace=False)
    return case
