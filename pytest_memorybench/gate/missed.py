"""The scenarios that a result missed, each with its transcript and failed assertion, as `summary.json` stores them."""

from collections import Counter

import msgspec

from pytest_memorybench.core.scored import LACKS_MODEL
from pytest_memorybench.storage.manifest import ResultRecord
from pytest_memorybench.storage.rows import FullRow
from pytest_memorybench.storage.saved import SavedRun
from pytest_memorybench.support.text import one_line

# The row has them all. The last steps are those that the assertion is about.
_MOST_STEPS, _MOST_FAILURE_LINES, _WIDTH = 40, 8, 200


class MissedScenario(msgspec.Struct, kw_only=True):
    """A scenario that failed in at least one repeat."""

    id: str
    # In how many of the repeats that gave it an outcome it failed.
    failed: int
    repeats: int
    # Of the first repeat that failed: what was said, asked and returned, and then the assertion.
    lines: list[str]


def missed_scenarios(run: SavedRun, record: ResultRecord) -> list[MissedScenario]:
    repeats = Counter(row.id for row in run.rows_of(record) if row.tests)
    missed: dict[str, MissedScenario] = {}
    for row in run.full_rows():
        if row.result_key == record.key and False in row.tests.values() and LACKS_MODEL not in row.tags:
            if row.id not in missed:
                missed[row.id] = MissedScenario(id=row.id, failed=0, repeats=repeats[row.id], lines=told(row))
            missed[row.id].failed += 1
    return list(missed.values())


def told(row: FullRow) -> list[str]:
    """A scenario's transcript and its failed assertion, short enough for a terminal."""
    steps = row.transcript_lines()
    if len(steps) > _MOST_STEPS:
        steps = [f"({len(steps) - _MOST_STEPS:,} earlier lines are in the report)", *steps[-_MOST_STEPS:]]
    return [*steps, *(one_line(line, _WIDTH) for line in (row.failure or "").splitlines()[:_MOST_FAILURE_LINES])]
