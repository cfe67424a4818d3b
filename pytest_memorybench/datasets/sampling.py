"""Seeded, stratified samples that are the same on every platform and version of Python."""

import hashlib
import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

from pytest_memorybench.datasets.base import Entry


def draw(
    entries: Sequence[Entry], size: int | None, seed: int, strata: Mapping[str, str] | None = None
) -> tuple[tuple[Entry, ...], dict[str, Any]]:
    """`size` of the entries, in their order, and the notes to record with the run.

    A stratum is a category, unless `strata` maps each question's id to another. With one seed, a larger sample
    holds every smaller one.
    """
    if size is None:
        return tuple(entries), {}
    members: dict[str, list[str]] = defaultdict(list)
    for entry in entries:
        members[strata[entry.id] if strata else entry.category].append(entry.id)
    populations = {stratum: len(members[stratum]) for stratum in sorted(members)}
    counts = allocate(populations, size)
    chosen = {
        question
        for stratum, count in counts.items()
        for question in heapq.nsmallest(count, members[stratum], key=lambda name: _lot(seed, name))
    }
    notes = {"sample": {"size": len(chosen), "seed": seed, "populations": populations, "counts": counts}}
    return tuple(entry for entry in entries if entry.id in chosen), notes


def allocate(populations: Mapping[str, int], size: int) -> dict[str, int]:
    """One for each stratum, largest first; the rest in proportion, by Sainte-Laguë's method."""
    counts = dict.fromkeys(populations, 0)
    queue = [(0, Fraction(-population), stratum) for stratum, population in populations.items() if population]
    heapq.heapify(queue)
    for _ in range(min(size, sum(populations.values()))):
        stratum = heapq.heappop(queue)[2]
        counts[stratum] += 1
        if counts[stratum] < populations[stratum]:
            heapq.heappush(queue, (1, Fraction(-populations[stratum], 2 * counts[stratum] + 1), stratum))
    return counts


def _lot(seed: int, name: str) -> bytes:
    return hashlib.sha256(f"{seed}:{name}".encode("utf-8", "backslashreplace")).digest()
