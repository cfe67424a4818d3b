"""Searching a slow store with `concurrent_searches`, against the ideal: python -m benchmarks.overlapping_searches

Needs LoCoMo. Exits with 1 if the searching takes over 1.3 times the ideal.
"""

import asyncio
import sys
import tempfile
import time

import pytest_memorybench as mb
from pytest_memorybench.providers.plain import Recent

SECONDS, LANES, TARGET = 0.2, 16, 1.3


class Slow(Recent):
    """Adds up the time from each history's ingest to its end."""

    concurrent_searches = LANES
    searching = 0.0

    def ready(self) -> None:
        self.began = time.perf_counter()

    def search(self, query: mb.Query, k: int) -> list[mb.Memory]:
        time.sleep(SECONDS)
        return super().search(query, k)

    def close(self) -> None:
        type(self).searching += time.perf_counter() - self.began


class SlowAsync(Slow):
    searching = 0.0

    async def search(self, query: mb.Query, k: int) -> list[mb.Memory]:
        await asyncio.sleep(SECONDS)
        return Recent.search(self, query, k)


def ratio(kind: type[Slow]) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        questions = len(mb.run("locomo", kind, out=scratch, progress=False).rows())
    ideal = questions * SECONDS / LANES
    print(f"{kind.__name__}: {kind.searching:.1f} s for {questions:,} searches; the ideal is {ideal:.1f} s")
    return kind.searching / ideal


if __name__ == "__main__":
    sys.exit(int(max(map(ratio, (Slow, SlowAsync))) > TARGET))
