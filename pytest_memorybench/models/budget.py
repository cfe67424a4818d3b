"""The one place that lets model calls start, and adds up what they cost.

A run has a single `Budget`, in the controller, so its limits hold over all workers together.
"""

import itertools
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from pytest_memorybench.core.errors import RunStopped
from pytest_memorybench.support.wording import count


@dataclass(frozen=True)
class Spend:
    """Calls to one model on one account. None stands for an unknown amount, never for zero."""

    dataset: str
    provider: str
    phase: str
    model: str
    calls: int = 0
    cached: int = 0
    input_tokens: int | None = 0
    output_tokens: int | None = 0
    cost: float | None = 0.0
    # The models that wrote the replies, as the server names them.
    served: tuple[str, ...] = field(default=(), compare=False)

    @property
    def account(self) -> tuple[str, str, str, str]:
        return self.dataset, self.provider, self.phase, self.model

    def __add__(self, other: "Spend") -> "Spend":
        def known(mine: int | None, theirs: int | None) -> int | None:
            return None if mine is None or theirs is None else mine + theirs

        return Spend(
            *self.account,
            self.calls + other.calls,
            self.cached + other.cached,
            known(self.input_tokens, other.input_tokens),
            known(self.output_tokens, other.output_tokens),
            None if self.cost is None or other.cost is None else self.cost + other.cost,
            tuple(sorted({*self.served, *other.served})),
        )


def added_up(spends: Iterable[Spend]) -> list[Spend]:
    """One entry for each account."""
    totals: dict[tuple[str, str, str, str], Spend] = {}
    for spend in spends:
        totals[spend.account] = totals[spend.account] + spend if spend.account in totals else spend
    return [totals[account] for account in sorted(totals)]


def total_cost(spends: Iterable[Spend]) -> float | None:
    """None if any part is unknown."""
    costs = [spend.cost for spend in spends]
    return None if None in costs else sum(cost or 0.0 for cost in costs)


def spending_note(subject: str, spends: Sequence[Spend]) -> list[str]:
    """A sentence on the paid calls among these, if there are any."""
    calls, cost = sum(spend.calls for spend in spends), total_cost(spends)
    amount = "an unknown amount" if cost is None else f"${cost:,.4f}"
    return [f"{subject} made {count(calls, 'model call')}, which cost {amount}."] if calls or cost else []


class Ledger(Protocol):
    """A budget as a caller sees it, in this process or in another."""

    def acquire(self, most_cost: float | None) -> int:
        """Wait for leave to make one request that costs at most this much. Return a ticket, or raise `RunStopped`.

        With None, only ask whether the run goes on: nothing is reserved or waited for, and no ticket is handed back.
        """

    def settle(self, ticket: int | None, spend: Spend | None) -> None:
        """Hand a ticket back, and record what was spent. A cached reply has no ticket, a refused request no spend."""

    def stop(self, reason: str) -> None:
        """Let no new call start anywhere."""


# Called with a ticket, or with the reason why there is none.
Grant = Callable[[int | str], None]


def ticket_in(answer: int | str) -> int:
    if isinstance(answer, str):
        raise RunStopped(answer)
    return answer


class Budget:
    def __init__(self, concurrency: int = 8, max_calls: int | None = None, max_cost: float | None = None) -> None:
        # Why no more calls may start, and whether that is one of the limits.
        self.stopped: str | None = None
        self.reached_limit = False
        self._concurrency = concurrency
        self._max_calls = max_calls
        self._max_cost = max_cost
        self._calls = 0
        self._cost = 0.0
        self._totals: dict[tuple[str, str, str, str], Spend] = {}
        self._in_flight: dict[int, float] = {}
        self._waiting: deque[tuple[float, Grant]] = deque()
        self._tickets = itertools.count(1)
        self._lock = threading.RLock()

    def request(self, most_cost: float | None, grant: Grant) -> None:
        """Like `acquire`, but without blocking: `grant` is called once the answer is known."""
        with self._lock:
            if most_cost is None:
                grant(self.stopped or 0)
            else:
                self._waiting.append((most_cost, grant))
                self._serve()

    def acquire(self, most_cost: float | None) -> int:
        answers: queue.SimpleQueue[int | str] = queue.SimpleQueue()
        self.request(most_cost, answers.put)
        return ticket_in(answers.get())

    def settle(self, ticket: int | None, spend: Spend | None) -> None:
        with self._lock:
            reserved = 0.0 if ticket is None else self._in_flight.pop(ticket, 0.0)
            if spend is not None:
                self._calls += spend.calls
                # A server that reports no usage is charged the most that the call could have cost.
                self._cost += reserved if spend.cost is None else spend.cost
                before = self._totals.get(spend.account)
                self._totals[spend.account] = before + spend if before else spend
                if self.stopped is None and (passed := self._limit_passed()):
                    self.stopped, self.reached_limit = passed, True
            self._serve()

    def stop(self, reason: str) -> None:
        with self._lock:
            self.stopped = self.stopped or reason
            self._serve()

    def totals(self) -> list[Spend]:
        with self._lock:
            return [self._totals[account] for account in sorted(self._totals)]

    def _serve(self) -> None:
        while self._waiting:
            most_cost, grant = self._waiting[0]
            if self.stopped is None:
                exceeded = self._limit_exceeded_by(most_cost)
                # A call in flight may be refused, or cost less than was reserved, and so leave room.
                if len(self._in_flight) >= self._concurrency or (exceeded and self._in_flight):
                    return
                self.stopped, self.reached_limit = exceeded, exceeded is not None
            self._waiting.popleft()
            if self.stopped is not None:
                grant(self.stopped)
            else:
                ticket = next(self._tickets)
                self._in_flight[ticket] = most_cost
                grant(ticket)

    def _limit_passed(self) -> str | None:
        """Calls that a provider reports afterwards had no ticket, so they can pass a limit."""
        if self._max_calls is not None and self._calls > self._max_calls:
            return f"The limit of {self._max_calls} model calls (--mb-max-calls) was passed."
        # Rounded, since a sum of floats may overshoot a limit that it only meets.
        if self._max_cost is not None and round(self._cost, 9) > self._max_cost:
            return f"The limit of ${self._max_cost:g} (--mb-max-cost) was passed."
        return None

    def _limit_exceeded_by(self, most_cost: float) -> str | None:
        if self._max_calls is not None and self._calls + len(self._in_flight) >= self._max_calls:
            return f"The limit of {self._max_calls} model calls (--mb-max-calls) was reached."
        if self._max_cost is not None and self._cost + sum(self._in_flight.values()) + most_cost > self._max_cost:
            return f"The next model call could pass the limit of ${self._max_cost:g} (--mb-max-cost)."
        return None
