"""An xdist scheduler that keeps each history's tests together, on one worker."""

import bisect
import contextlib
import itertools
from collections.abc import Callable, Hashable
from typing import Any

import pytest
from xdist.scheduler import LoadScheduling

from pytest_memorybench.plugin.links import Collected
from pytest_memorybench.support.errors import describe_exception


class HistoryScheduling(LoadScheduling):  # type: ignore[misc]
    """Deals the tests out in runs that share a history, each to the worker with the least left to do."""

    def __init__(
        self, config: pytest.Config, collected: Collected, depth: int, assign: Callable[[str, int], None]
    ) -> None:
        """A worker is dealt another history while it has fewer than `depth` tests, and is told so through `assign`."""
        super().__init__(config)
        self.collection: list[str] | None = None
        self._tests = collected.tests
        # With a single test queued, a worker waits to learn what follows it.
        self._depth = max(depth, 2)
        self._assign = assign
        # Other tests of the run may rely on the grouping that --dist asked for, which one worker satisfies.
        self._spread_others = config.getoption("dist") in ("load", "worksteal")
        self._groups: list[Hashable] = []
        # For each unit, the first of those that may share its ingest.
        self._first = list(range(len(collected.plan.units)))
        for unit in collected.plan.following:
            self._first[unit] = self._first[unit - 1]

    def schedule(self) -> None:
        """Deal out the tests. xdist calls this when all workers have collected, and for each replacement worker."""
        if not self._groups and self._check_nodes_have_same_collection():
            self.collection = node_ids = list(self.node2collection.values())[-1]
            self._groups = [self._group(position, node_id) for position, node_id in enumerate(node_ids)]
            self.pending += range(len(node_ids))
        if self._groups:
            self._deal()

    def check_schedule(self, node: Any, duration: float = 0) -> None:
        self._deal()

    def _deal(self) -> None:
        ready = [node for node in self.nodes if node in self.node2collection and not node.shutting_down]
        while ready and self.pending:
            idlest = min(ready, key=lambda node: len(self.node2pending[node]))
            if len(self.node2pending[idlest]) >= self._depth:
                return
            group, members = next(itertools.groupby(self.pending, self._groups.__getitem__))
            if isinstance(group, int):
                for unit in range(group, bisect.bisect_right(self._first, group)):
                    self._assign(idlest.gateway.id, unit)
            # If its connection has just broken, xdist hands these tests back once it notices.
            with contextlib.suppress(OSError):
                self._send_tests(idlest, len(list(members)))
        for node in ready:
            node.shutdown()

    def _group(self, position: int, node_id: str) -> Hashable:
        test = self._tests.get(node_id)
        return self._first[test.unit] if test else ("other", position if self._spread_others else 0)


def take_over(dsession: Any, scheduler: HistoryScheduling) -> None:
    """Replace xdist's scheduler, before it has any tests.

    `pytest_xdist_make_scheduler` comes too early: nobody knows yet whether the run holds a benchmark, and every
    other run must keep the scheduler that it asked for.
    """
    for node in dsession.sched.nodes:
        scheduler.add_node(node)
    dsession.sched = scheduler


def outlive(dsession: Any, dead: Any) -> None:
    """Have the run go on, or else end, where xdist cannot replace a worker that has just died."""
    # With --tx xdist has no limit, and would start a worker that dies at once for ever. This is its limit for -n.
    if dsession._max_worker_restart is None:
        dsession._max_worker_restart = 4 * len(dsession.nodemanager.specs)

    def replace(node: Any) -> None:
        try:
            type(dsession)._clone_node(dsession, node)
        except Exception as error:
            dsession.report_line(f"The worker could not be replaced: {describe_exception(error)}")
            alive = any(not other.shutting_down for other in dsession._active_nodes - {dead})
            if not (alive and dsession.sched.collection_is_completed):
                dsession.triggershutdown()

    dsession._clone_node = replace
