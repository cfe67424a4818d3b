"""Following which histories are complete, so that the gate can look at them before the run ends."""

from collections.abc import Callable, Mapping

import msgspec

from pytest_memorybench.engine.events import Plan, Unit
from pytest_memorybench.storage.manifest import ResultRecord
from pytest_memorybench.storage.rows import Row, RowKey
from pytest_memorybench.storage.saved import SavedRun
from pytest_memorybench.support.grouping import grouped

# Whether a regression is established on this part of a result.
Look = Callable[[SavedRun, ResultRecord], bool]
# The shares of the histories after which the gate looks.
LOOKS = (1 / 6, 1 / 4, 1 / 3, 1 / 2, 3 / 4)


def look_sizes(histories: int) -> list[int]:
    """After how many histories each interim test is made. At least two, since one may be unlike the others."""
    return sorted(size for size in {int(histories * share + 1e-9) for share in LOOKS} if size >= 2)


class EarlyStop:
    """Stops one result's run once an interim test (a "look") establishes a regression.

    A look sees only a prefix of the plan's order, whichever histories happen to finish first.
    """

    def __init__(self, record: ResultRecord, plan: Plan, look: Look) -> None:
        self._record, self._look = record, look
        self._units = grouped((unit for unit in plan.units if unit.result_key == record.key), lambda unit: unit.history)
        self._order = list(self._units)
        self._sizes = look_sizes(len(self._order))
        self._asked: dict[Unit, list[RowKey]] = {}
        self._begun: set[str] = set()
        self._complete = 0

    def admits(self, unit: Unit, questions: list[RowKey]) -> bool:
        """Whether the unit is to be measured. A history that has begun is finished in all its repeats."""
        if self._record.stopped_after and unit.history not in self._begun:
            return False
        self._begun.add(unit.history)
        self._asked[unit] = questions
        return True

    def advance(self, run: SavedRun) -> None:
        """Make every interim test that has become due."""
        while (
            self._sizes and not self._record.stopped_after and self._is_complete(self._order[self._complete], run.rows)
        ):
            self._complete += 1
            if self._complete == self._sizes[0]:
                seen = self._order[: self._sizes.pop(0)]
                asked = {key.id for history in seen for key in self._asked[self._units[history][0]]}
                questions = {key: place for key, place in self._record.questions.items() if key in asked}
                self._record.looked_early = True
                if self._look(run, msgspec.structs.replace(self._record, questions=questions)):
                    self._record.stopped_after = seen

    def _is_complete(self, history: str, rows: Mapping[RowKey, Row]) -> bool:
        # From the end, where the unfinished rows are.
        return all(
            unit in self._asked and all(key in rows and rows[key].status == "ok" for key in reversed(self._asked[unit]))
            for unit in self._units[history]
        )
