"""An xdist scheduler that keeps each history's tests together, on one worker."""

import itertools
from collections.abc import Callable, Hashable
from typing import Any

import pytest
from xdist.scheduler import LoadScheduling

from pytest_memorybench.runs.messages import Plan


class HistoryScheduling(LoadScheduling):  # type: ignore[misc]
    def __init__(self, config: pytest.Config, plan: Plan, depth: int, assign: Callable[[str, int], None]) -> None:
        """A worker gets another history while it has fewer than `depth` tests, and is told so through `assign`."""
        super().__init__(config)
        self.collection: list[str] | None = None
        self._plan = plan
        # A worker holds back its last test until it gets another, or is told that there is none.
        self._depth = max(depth, 2)
        self._assign = assign
        # Other tests of the run may rely on the grouping that --dist asked for, which one worker satisfies.
        self._spread_others = config.getoption("dist") in ("load", "worksteal")

    def schedule(self) -> None:
        if self.collection is None:
            if not self._check_nodes_have_same_collection():
                return
            self.collection = next(iter(self.node2collection.values()))
            self.pending[:] = range(len(self.collection or ()))
            # One each first, so that a few histories spread over all workers.
            for node in self.nodes:
                self._send_group(node)
        for node in self.nodes:
            self.check_schedule(node)

    def check_schedule(self, node: Any, duration: float = 0) -> None:
        if node.shutting_down or node not in self.node2collection:
            return  # a replacement may still be collecting
        while self.pending and len(self.node2pending[node]) < self._depth:
            self._send_group(node)
        if not self.pending:
            node.shutdown()

    def _send_group(self, node: Any) -> None:
        for group, members in itertools.islice(itertools.groupby(self.pending, self._group), 1):
            if isinstance(group, int):
                self._assign(node.gateway.id, group)
            self._send_tests(node, len(list(members)))

    def _group(self, index: int) -> Hashable:
        assert self.collection is not None
        case = self._plan.cases.get(self.collection[index])
        return case.unit if case else ("other", index if self._spread_others else 0)


def take_over(dsession: Any, scheduler: HistoryScheduling) -> None:
    """Replace xdist's scheduler, before it has any tests.

    `pytest_xdist_make_scheduler` comes too early: nobody knows yet whether the run holds a benchmark, and every
    other run must keep the scheduler that it asked for.
    """
    for node in dsession.sched.nodes:
        scheduler.add_node(node)
    dsession.sched = scheduler
