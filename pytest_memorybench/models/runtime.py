"""The settings that all models of a run share, and the account that a call is charged to."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar, cast

from pytest_memorybench.config.model_table import ModelTerms
from pytest_memorybench.config.settings import Settings
from pytest_memorybench.models.budget import Budget, Ledger
from pytest_memorybench.support.clock import Pacer
from pytest_memorybench.support.text import show_progress

T = TypeVar("T")


@dataclass(frozen=True)
class Runtime:
    ledger: Ledger = field(default_factory=Budget)
    # False neither reads nor writes cached replies and embeddings.
    cache: bool = True
    # True makes no request: a call that is not cached is charged at its estimate, and raises `Estimated`.
    estimate: bool = False
    # By `Chat.name` or `Embedder.name`.
    terms: Mapping[str, ModelTerms] = field(default_factory=dict)
    # With a cost limit, a model whose price is unknown must not be called.
    cost_limited: bool = False
    # The processes that share this machine's cores.
    workers: int = 1
    # The requests a second that this process may send to a hosted provider.
    rate_limit: float | None = None
    # A built-in provider's, under --mb-recordings: its calls to a server go through the gateway.
    via_gateway: bool = False
    # Told when a model is slow to reply, or is being waited for.
    progress: Callable[[str], object] = field(default=show_progress, repr=False, compare=False)
    # The run's models and clients, each with what it has learnt. A changed copy of the settings starts with none.
    _shared: dict[object, Any] = field(default_factory=dict, init=False, repr=False, compare=False)
    _lock: threading.RLock = field(default_factory=threading.RLock, init=False, repr=False, compare=False)
    _pacer: Pacer = field(default_factory=Pacer, init=False, repr=False, compare=False)

    def shared(self, key: object, make: Callable[[], T]) -> T:
        """The run's one object for this key. It has a list of `warnings`."""
        with self._lock:
            if key not in self._shared:
                self._shared[key] = make()
            return cast(T, self._shared[key])

    @property
    def warnings(self) -> list[str]:
        """What the user should know of the models that this run has called so far."""
        with self._lock:
            shared = list(self._shared.values())
        return list(dict.fromkeys(warning for each in shared for warning in list(each.warnings)))

    def pace(self) -> None:
        """Return when the next request to a hosted provider may be sent."""
        if self.rate_limit:
            self._pacer.wait(self.rate_limit)


class _DefaultRuntime:
    def __get__(self, instance: object, owner: type) -> Runtime:
        return Runtime()


class UsesRuntime:
    """A provider that calls models or is rate-limited. Outside a run, its `runtime` has the default settings."""

    runtime = _DefaultRuntime()

    @classmethod
    def using(cls: type[T], runtime: Runtime) -> type[T]:
        """This class for one run. As an attribute, `runtime` reaches its class methods too, and is never an option."""
        return cast(type[T], type(cls.__name__, (cls,), {"runtime": runtime, "__module__": cls.__module__}))


def for_run(factory: Any, runtime: Runtime) -> Any:
    """A provider's class or function, given the run's settings if it uses them."""
    return factory.using(runtime) if isinstance(factory, type) and issubclass(factory, UsesRuntime) else factory


def budget_for(settings: Settings) -> Budget:
    return Budget(settings.concurrency, settings.max_calls, settings.max_cost)


def runtime_for(
    settings: Settings,
    ledger: Ledger | None = None,
    workers: int = 1,
    progress: Callable[[str], object] = show_progress,
) -> Runtime:
    """The model settings of one process of a run. Without a ledger, it gets a budget of its own."""
    return Runtime(
        ledger=ledger or budget_for(settings),
        cache=not settings.no_cache and settings.repeats == 1,
        estimate=settings.estimate,
        terms=settings.models,
        cost_limited=settings.max_cost is not None,
        workers=workers,
        rate_limit=settings.rate_limit / workers if settings.rate_limit else None,
        progress=progress,
    )


class Estimated(Exception):
    """A call was priced instead of made."""


class Account(NamedTuple):
    dataset: str
    provider: str
    # "ingest", "search", "answer" or "judge".
    phase: str


_account: ContextVar[Account | None] = ContextVar("memorybench_account", default=None)


def account() -> Account:
    return _account.get() or Account("", "", "")


@contextlib.contextmanager
def charging(to: Account) -> Iterator[None]:
    token = _account.set(to)
    try:
        yield
    finally:
        _account.reset(token)
