"""Examined stores as the JSON that the store browser reads, in a run's report and in an audit's page."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from pytest_memorybench.reports.html.questions import Texts, shown_time
from pytest_memorybench.scoring.store.listing import Held, Listing

# About what a memory, and each of its turns and flaws, takes in the page beside its text.
_ENTRY_BYTES = 30


def browsable(stores: Sequence[tuple[str, Listing]], texts: Texts, room: float = math.inf) -> list[dict[str, Any]]:
    """The named stores, with as many of their memories as fit in about `room` bytes."""
    kept: list[dict[int, tuple[Any, ...]]] = [{} for _ in stores]
    for number, held in _by_priority([listing for _, listing in stores]):
        said = stores[number][1].turns
        if room < math.inf:
            parts = [held.text, *(said.get(turn, "") for turn in held.turns), *(flaw.reason for flaw in held.flaws)]
            size = sum(_ENTRY_BYTES + texts.added_bytes(part) for part in parts) + sum(map(len, held.turns))
            if size > room:
                continue
            room -= size
        turns = [(turn, texts.number(said[turn])) if turn in said else (turn,) for turn in held.turns]
        flaws = [(flaw.kind, texts.number(flaw.reason), flaw.repeats) for flaw in held.flaws]
        kept[number][held.index] = held.index, texts.number(held.text), shown_time(held.time), turns, flaws
    return [
        {
            "name": name,
            "total": listing.total,
            "counts": listing.counts,
            "memories": [memories[index] for index in sorted(memories)],
            **_groups(listing, memories),
        }
        for (name, listing), memories in zip(stores, kept, strict=True)
    ]


def _by_priority(listings: Sequence[Listing]) -> list[tuple[int, Held]]:
    """Each memory with its store's number: first the flawed ones and those that they repeat, the stores in turn."""
    ranked = []
    for number, listing in enumerate(listings):
        repeated = {flaw.repeats for held in listing.memories for flaw in held.flaws}
        taken = Counter[bool]()
        for held in listing.memories:
            sound = not held.flaws and held.index not in repeated
            taken[sound] += 1
            ranked.append((sound, taken[sound], number, held))
    return [(number, held) for _, _, number, held in sorted(ranked, key=lambda entry: entry[:3])]


def _groups(listing: Listing, kept: dict[int, tuple[Any, ...]]) -> dict[str, Any]:
    """Each group of duplicates as its first memory's index, a text's number and its size; and if all were counted."""
    copies: dict[int, list[int]] = {}
    for held in listing.memories:
        for flaw in held.flaws:
            if flaw.repeats is not None:
                copies.setdefault(flaw.repeats, [flaw.repeats]).append(held.index)
    groups = []
    for first, members in copies.items():
        if shown := next((kept[index] for index in members if index in kept), None):
            groups.append((first, shown[1], len(members)))
    counted = sum(len(members) - 1 for members in copies.values())
    return {"groups": groups, "uncounted": counted < listing.counts.get("duplicate", 0)}
