"""Scoring the order of events in a reply, as BEAM does."""

import itertools
import math
import re
from collections.abc import Sequence

from pytest_memorybench.scoring.judges.base import Grade

# Each line costs a model judge one call. Later lines count as matching no event.
MOST_MATCHED_LINES = 50
MOST_LINES = 500


def listed_events(reply: str) -> list[str]:
    """The reply's lines. A reply of one line is split at its numbering, else at semicolons, else at commas."""
    for separator in (r"\n", r"(?:^|\s)\(?\d{1,2}[.)]\s", r";|->|→", r",|\bthen\b"):
        parts = [part.strip() for part in re.split(separator, reply) if re.search(r"\w", part)]
        if len(parts) > 1:
            return parts[:MOST_LINES]
    return [reply.strip()]


def grade_order(events: int, matches: Sequence[int | None]) -> Grade:
    """(Kendall's tau-b + 1) / 2. `matches` has, for each line of the reply, the index of its event or None.

    Both rankings run over the events and the unmatched lines together; what one lacks ties for its last place.
    """
    strays = itertools.count(events)
    said: dict[int, int] = {}
    for rank, event in enumerate(matches):
        said[next(strays) if event is None or event in said else event] = rank
    ranks = [(min(item, events), said.get(item, len(matches))) for item in range(next(strays))]
    named = [str(item + 1) for item in said if item < events]
    reason = f"Of {events} events, the reply names, in this order: {', '.join(named) or 'none'}."
    return Grade(1.0 if len(ranks) == 1 else (_tau_b(ranks) + 1) / 2, reason)


def _tau_b(ranks: Sequence[tuple[int, int]]) -> float:
    gaps = [(a[0] - b[0], a[1] - b[1]) for a, b in itertools.combinations(ranks, 2)]
    agreement = sum((true * said > 0) - (true * said < 0) for true, said in gaps)
    return agreement / math.sqrt(sum(true != 0 for true, _ in gaps) * sum(said != 0 for _, said in gaps))
