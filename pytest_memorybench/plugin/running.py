"""What `entry` shares with the rest of the plugin: the running test's question, and which short flags are free."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import pytest

from pytest_memorybench.config.options import OPTIONS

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


def taken_short_flags(parser: pytest.Parser) -> list[str]:
    """Our options whose flag without the prefix belongs to a conftest or to another plugin."""
    # pytest has no public list of its options.
    groups = (group for group in (*parser._groups, parser._anonymous) if group.name != "memorybench")
    others = {flag for group in groups for option in group.options for flag in option.names()}
    return [name for name, option in OPTIONS.items() if option.short and f"--{name}" in others]


def is_remote(spec: Any) -> bool:
    """Whether the xdist worker of this spec may have other files or packages than the controller."""
    return bool(not spec.popen or spec.chdir or spec.python or spec.via)
