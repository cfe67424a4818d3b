"""The settings that all models of this process share, and the account that a call is charged to."""

import contextlib
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple

from pytest_memorybench.models.budget import Budget, Ledger


@dataclass(frozen=True)
class ModelTerms:
    """`[tool.memorybench.models."NAME"]`: dollars for a million tokens, and the window in tokens."""

    input_price: float | None = None
    output_price: float | None = None
    context_window: int | None = None


@dataclass(frozen=True)
class Runtime:
    ledger: Ledger = field(default_factory=Budget)
    # False neither reads nor writes cached replies and embeddings.
    cache: bool = True
    # True makes no request: a call that is not cached is charged at its estimate, and raises `Estimated`.
    estimate: bool = False
    # By `ChatModel.name` or `Embedder.name`.
    terms: Mapping[str, ModelTerms] = field(default_factory=dict)
    # With a cost limit, a model whose price is unknown must not be called.
    cost_limited: bool = False
    # The processes that share this machine's cores.
    workers: int = 1
    # The requests a second that this process may send to a hosted provider.
    rate_limit: float | None = None


class Estimated(Exception):
    """A call was priced instead of made."""


class Account(NamedTuple):
    dataset: str
    provider: str
    # "ingest", "search", "answer" or "judge".
    phase: str


_runtime = Runtime()
_account: ContextVar[Account | None] = ContextVar("memorybench_account", default=None)


def current() -> Runtime:
    return _runtime


@contextlib.contextmanager
def using(runtime: Runtime) -> Iterator[None]:
    global _runtime
    before, _runtime = _runtime, runtime
    try:
        yield
    finally:
        _runtime = before


def account() -> Account:
    return _account.get() or Account("", "", "")


@contextlib.contextmanager
def charging(to: Account) -> Iterator[None]:
    token = _account.set(to)
    try:
        yield
    finally:
        _account.reset(token)
