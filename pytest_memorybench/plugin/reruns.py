"""Making `pytest --lf` decide a failed gate again, on all the tests that it rested on."""

from collections.abc import Collection
from typing import Any

import pytest

_KEY = "memorybench/failed-gates"


def note_gate(config: pytest.Config, gate: str, tests: Collection[str], failed: bool) -> None:
    """A gate stays failed until a run passes it with all its tests: a passing part of them decides nothing."""
    last_failed: Any = config.pluginmanager.get_plugin("lfplugin")
    if last_failed is None:
        return
    gates: dict[str, list[str]] = config.cache.get(_KEY, {})
    earlier = gates.pop(gate, None)
    # A run under --lf had all of them that still exist.
    if failed or (earlier and not config.option.lf and not set(tests).issuperset(earlier)):
        gates[gate] = list(dict.fromkeys([*(earlier or ()), *tests]))
        # pytest has no public way to add to its list.
        last_failed.lastfailed.update(dict.fromkeys(gates[gate], True))
    if earlier or failed:
        config.cache.set(_KEY, gates)
