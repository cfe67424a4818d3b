"""The budget's end of the links: it grants leave to call a model, and takes back what a dead worker held."""

from collections.abc import Callable

from pytest_memorybench.engine import events
from pytest_memorybench.models.budget import Budget

BudgetEvent = events.Acquire | events.Settle | events.Stop


class TicketDesk:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._holders: dict[int, str] = {}
        self._dead: set[str] = set()

    def handle(self, worker: str, event: BudgetEvent, reply: Callable[[object], None]) -> None:
        match event:
            case events.Acquire():
                self._budget.request(event.most_cost, lambda answer: self._grant(worker, answer, reply))
            case events.Settle():
                self._holders.pop(event.ticket or 0, None)
                self._budget.settle(event.ticket, event.spend)
            case events.Stop():
                self._budget.stop(event.reason)

    def worker_died(self, worker: str) -> None:
        self._dead.add(worker)
        for ticket in [ticket for ticket, holder in self._holders.items() if holder == worker]:
            del self._holders[ticket]
            self._budget.settle(ticket, None)

    def _grant(self, worker: str, answer: int | str, reply: Callable[[object], None]) -> None:
        if worker not in self._dead:
            if isinstance(answer, int):
                self._holders[answer] = worker
            reply(answer)
        elif isinstance(answer, int):
            self._budget.settle(answer, None)
