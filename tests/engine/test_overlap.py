"""A provider that declares `concurrent_searches`."""

import asyncio
import threading
import time

import pytest

from tests import stores
from tests.engine.test_python import tiny


class Crowded(stores.Store):
    """Searches in the second history wait for each other in threes, so they finish only if they overlap."""

    concurrent_searches = 3
    peak = 0

    def __init__(self, namespace, **options):
        super().__init__(namespace, **options)
        self.together, self.active = threading.Barrier(3, timeout=20), set()

    def search(self, query, k):
        self.active.add(query)
        type(self).peak = max(self.peak, len(self.active))
        if "room1" in query.text:
            # The first to start is the last to finish.
            time.sleep(0.02 * (2 - self.together.wait()))
        self.active.remove(query)
        return super().search(query, k)


class CrowdedAsync(stores.AsyncStore):
    concurrent_searches = 6

    async def search(self, query, k):
        assert asyncio.get_running_loop() is self.indexing[0].get_loop()
        self.arrived = getattr(self, "arrived", 0) + 1
        while "room1" in query.text and self.arrived < 6:
            await asyncio.sleep(0.001)
        return await super().search(query, k)


def scores(run):
    return [(row["id"], row["status"], row.get("recall@10")) for row in run.rows()]


@pytest.mark.parametrize("kind", [Crowded, CrowdedAsync])
def test_searches_overlap_and_rows_keep_their_order_and_scores(here, kind):
    options = {"miss": ["box4"], "fault": "search raise box2 of room1"}

    run = tiny(kind, options=options, timeout=20)

    assert scores(run) == scores(tiny(options=options))
    assert ["search_under_load_seconds" in row for row in run.rows()][:6] == [False] * 3 + [True] * 3
    assert "under load" in str(run) and "alone" in str(run) and Crowded.peak <= 3


def test_a_search_that_hangs_among_others_times_out(here):
    kind = type("Stuck", (stores.Store,), {"concurrent_searches": 4})

    run = tiny(kind, options={"fault": "search hang box4 of room1"}, timeout=1)

    assert "".join(status[0] for _, status, _ in scores(run)) == "oooooo" + "ooeeee"
    assert "timed out after 1 s" in " ".join(str(run).split())


def test_a_wrong_declaration_is_an_error(here):
    run = tiny(type("Vague", (stores.Store,), {"concurrent_searches": True}))

    assert run.verdict == "incomplete" and "whole number from 1" in " ".join(str(run).split())
