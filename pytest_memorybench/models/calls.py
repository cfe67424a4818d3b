"""One request to a model: its ticket, its cost, and waiting out a fault that will pass."""

from __future__ import annotations

import random
from collections.abc import Callable
from dataclasses import dataclass
from time import sleep
from typing import NoReturn, TypeVar

from pytest_memorybench.core.errors import ModelError, RunStopped, UsageError
from pytest_memorybench.core.secrets import redact
from pytest_memorybench.models import runtime
from pytest_memorybench.models.budget import Spend
from pytest_memorybench.models.spec import Spec

T = TypeVar("T")

_TRIES = 6
_RATE_LIMITED_TRIES = 12
_LONGEST_PAUSE = 30.0
_LONGEST_WAIT = 600.0
# Its own generator: a test's seed must neither be used up here nor make all workers wake together.
_jitter = random.SystemRandom()


@dataclass(frozen=True)
class Usage:
    """None where the server did not say."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    # The cost as the model's own program reports it.
    cost: float | None = None


class Failed(Exception):
    """A request gave no reply. `billed` is its usage, where it may have been paid for all the same."""

    def __init__(self, cause: str, *, billed: Usage | None = None) -> None:
        super().__init__(redact(cause))
        self.billed = billed


class Fatal(Failed):
    """Every other request would fail too."""


class Passing(Failed):
    """The same request may succeed later; the server may have said after how many seconds."""

    def __init__(self, cause: str, *, billed: Usage | None = None, wait: float | None = None) -> None:
        super().__init__(cause, billed=billed)
        self.wait = wait


class RateLimited(Passing):
    pass


class Unreachable(Passing):
    """Once waiting has not helped, it is fatal: a server that is down would hold up every question in turn."""


def quoted(text: str) -> str:
    """Someone else's words, fit for a message. Secrets go first, since a shortened key would not be found."""
    words = " ".join(redact(text[:100_000]).split())
    return repr(words if len(words) <= 300 else f"{words[:300]}...")


def count(value: object) -> int | None:
    """A server's token count, if it is one."""
    return value if type(value) is int and 0 <= value < 10**10 else None


def terms(spec: Spec) -> runtime.ModelTerms:
    known = runtime.current().terms
    return known.get(spec.name) or known.get(f"{spec.kind}:{spec.model}") or runtime.ModelTerms()


def setting(spec: Spec) -> str:
    return f'[tool.memorybench.models."{spec.name}"]'


def cost_of(spec: Spec, usage: Usage) -> float | None:
    if spec.kind == "local":
        return 0.0
    prices, total = terms(spec), 0.0
    for tokens, price in ((usage.input_tokens, prices.input_price), (usage.output_tokens, prices.output_price)):
        if tokens == 0 or price == 0:
            continue
        if tokens is None or price is None:
            return usage.cost
        total += tokens * price / 1e6
    return total


def require_price(spec: Spec, *, writes: bool) -> None:
    if runtime.current().cost_limited and cost_of(spec, Usage(1, int(writes))) is None:
        names = "input_price and output_price" if writes else "input_price"
        raise UsageError(
            f"--mb-max-cost needs the price of {spec.name}. Set {names}, in dollars for a million tokens, "
            f"under {setting(spec)} in pyproject.toml."
        )


def charge_cached(spec: Spec) -> None:
    runtime.current().ledger.settle(None, Spend(*runtime.account(), spec.name, cached=1))


def charge_estimate(spec: Spec, *requests: Usage) -> NoReturn:
    for usage in requests:
        runtime.current().ledger.settle(None, _spend(spec, usage))
    raise runtime.Estimated(spec.name)


def call(spec: Spec, most: Usage, request: Callable[[], tuple[T, Usage]]) -> T:
    """Make a request that uses at most `most`, again and again while its fault may pass."""
    require_price(spec, writes=most.output_tokens != 0)
    tries, waited = 0, 0.0
    while True:
        tries += 1
        try:
            return _with_ticket(spec, most, request)
        except Passing as fault:
            pause = _pause(fault, tries)
            waited += pause
            if tries >= (_RATE_LIMITED_TRIES if isinstance(fault, RateLimited) else _TRIES) or waited > _LONGEST_WAIT:
                _give_up(spec, fault, tries)
        except Failed as fault:
            raise ModelError(f"{spec.name}: {fault}") from None
        sleep(pause)


def _with_ticket(spec: Spec, most: Usage, request: Callable[[], tuple[T, Usage]]) -> T:
    ledger = runtime.current().ledger
    usage = None
    ticket = ledger.acquire(cost_of(spec, most) or 0.0)
    try:
        result, usage = request()
        return result
    except Failed as fault:
        usage = fault.billed
        if isinstance(fault, Fatal):
            # Before the ticket goes back, or a waiting call would start with it.
            _stop(f"{spec.name}: {fault}")
        raise
    finally:
        ledger.settle(ticket, None if usage is None else _spend(spec, usage))


def _spend(spec: Spec, usage: Usage) -> Spend:
    return Spend(*runtime.account(), spec.name, 1, 0, usage.input_tokens, usage.output_tokens, cost_of(spec, usage))


def _pause(fault: Passing, tries: int) -> float:
    if fault.wait is not None:
        return fault.wait
    return min(2.0 ** (tries - 2), _LONGEST_PAUSE) * _jitter.uniform(0.75, 1.0)


def _give_up(spec: Spec, fault: Passing, tries: int) -> NoReturn:
    asked = f"; the server asks to wait {fault.wait:.0f} s" if fault.wait else ""
    cause = f"{spec.name}: {fault} (gave up at try {tries}{asked})"
    if isinstance(fault, Unreachable) or (fault.wait or 0) > _LONGEST_WAIT:
        _stop(cause)
    raise ModelError(cause) from None


def _stop(cause: str) -> NoReturn:
    runtime.current().ledger.stop(cause)
    raise RunStopped(cause) from None
