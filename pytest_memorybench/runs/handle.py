"""One provider instance, with a time limit on every call and a check on everything that it returns."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from pytest_memorybench.core.errors import ProviderError, RunStopped, Unavailable
from pytest_memorybench.core.loading import describe_exception
from pytest_memorybench.core.options import is_built_in
from pytest_memorybench.core.secrets import redact, redact_data
from pytest_memorybench.core.types import Memory, Query, Session
from pytest_memorybench.models.runtime import Estimated
from pytest_memorybench.runs.calls import Caller, Raised, ThreadCaller, TimedOut

_QUICK_SECONDS = 120.0
_SLOW_SECONDS = 1800.0
_SLOW_CALLS = ("__init__", "add", "ready", "delete")


class ProviderHung(ProviderError):
    """A call timed out. It may still be running, so the instance is of no further use."""


class ProviderHandle:
    """Raises `ProviderError` for whatever goes wrong in the provider, except `Unavailable` and `RunStopped`."""

    def __init__(
        self,
        create: Callable[[str], Any],
        namespace: str,
        timeout: float | None = None,
        caller: Caller | None = None,
        waiting: Callable[[], None] = lambda: None,
    ) -> None:
        self.namespace = namespace
        self.waiting = waiting
        # How long the last call took, the provider's own time only.
        self.seconds = 0.0
        self.instance: Any = None
        self._timeout = timeout
        self._own_caller = caller is None
        self._caller = caller or ThreadCaller()
        self._closed = False
        self.instance = self.call("__init__", lambda: create(namespace))

    def has(self, method: str) -> bool:
        return callable(getattr(self.instance, method, None))

    def add(self, session: Session) -> None:
        self.call("add", lambda: self.instance.add(session))

    def ready(self) -> None:
        self.seconds = 0.0
        if self.has("ready"):
            self.call("ready", self.instance.ready)

    def search(self, query: Query, k: int) -> list[Memory]:
        """All that the provider returned, which may be more than k."""
        results = self.call("search", lambda: self.instance.search(query, k))
        if not isinstance(results, (list, tuple)):
            raise ProviderError(f"search() must return a list of Memory or str, not {type(results).__name__}.")
        return [_memory(result) for result in results]

    def answer(self, query: Query) -> str:
        if not self.has("answer"):
            raise ProviderError("The provider has no answer() method. Pass a model to --mb-answerer.")
        text = self.call("answer", lambda: self.instance.answer(query))
        if not isinstance(text, str) or not text.strip():
            raise ProviderError(f"answer() must return text that is not empty, not {redact(repr(text))[:80]}.")
        return _text(text, "The answer")

    def usage(self) -> Mapping[str, Any] | None:
        usage = self.call("usage", self.instance.usage) if self.has("usage") else None
        if usage is None or isinstance(usage, Mapping):
            return usage
        raise ProviderError(f"usage() must return a dict of calls and tokens, not {type(usage).__name__}.")

    def attribute(self, name: str) -> Any:
        """An optional attribute, which may also be a property or a method without arguments."""

        def read() -> Any:
            value = getattr(self.instance, name, None)
            return value() if callable(value) else value

        return self.call(name, read)

    def internal(self, name: str) -> dict[str, Any]:
        """`details` or `counters`. On a user's class these names may mean anything, so they are not read there."""
        value = self.attribute(name) if is_built_in(type(self.instance)) else None
        return dict(redact_data(value)) if isinstance(value, Mapping) else {}

    def close(self, delete: bool = True) -> None:
        """Delete the namespace, where the provider has one that outlives it, and release the instance."""
        if self._closed:
            return
        self._closed = True
        self.waiting = lambda: None
        try:
            if delete and self.has("delete"):
                self.call("delete", self.instance.delete)
        finally:
            try:
                if self.has("close"):
                    self.call("close", self.instance.close)
            finally:
                if self._own_caller:
                    self._caller.close()

    def call(self, method: str, function: Callable[[], Any]) -> Any:
        limit = self._timeout or (_SLOW_SECONDS if method in _SLOW_CALLS else _QUICK_SECONDS)
        try:
            result, self.seconds = self._caller.call(function, limit, self.waiting)
        except TimedOut:
            last_error = getattr(self.instance, "last_error", None)
            last = f" The last error was: {redact(str(last_error))}" if last_error else ""
            raise ProviderHung(f"{method}() timed out after {limit:g} s (--mb-timeout).{last}") from None
        except Raised as raised:
            raise _explained(method, raised.error) from None
        if is_built_in(type(self.instance)):
            # An instance in another interpreter times itself, so that the pipe between us is not counted.
            self.seconds = getattr(self.instance, "last_seconds", None) or self.seconds
        return result


def _explained(method: str, error: BaseException) -> Exception:
    if isinstance(error, Estimated):
        return error
    message = redact(describe_exception(error))
    if isinstance(error, Unavailable) and method == "__init__":
        return Unavailable(message)
    if isinstance(error, RunStopped):
        return RunStopped(message)
    return ProviderError(f"{method}() failed: {message}")


def _memory(result: object) -> Memory:
    if isinstance(result, str):
        return Memory(_text(result, "A result"))
    if not isinstance(result, Memory):
        raise ProviderError(f"search() must return a list of Memory or str, but it held a {type(result).__name__}.")
    text, sources, moment = result.text, result.sources, result.time
    # The usual result, told quickly: a run checks tens of thousands.
    usual = type(text) is str and type(sources) is tuple and len(sources) == 1 and type(sources[0]) is str
    if usual and (moment is None or type(moment) is datetime):
        return result
    return Memory(_text(text, "Memory.text"), _sources(sources), _time(moment))


def _text(value: object, what: str) -> str:
    """A plain str, also of a subclass such as numpy's."""
    if not isinstance(value, str):
        raise ProviderError(f"{what} must be a str, not {type(value).__name__}.")
    return str.__str__(value)


def _sources(sources: object) -> tuple[str, ...]:
    if sources is None or isinstance(sources, str):
        sources = [sources] if sources else []
    if not isinstance(sources, (list, tuple, set, frozenset)):
        raise ProviderError(f"Memory.sources must be a tuple of ids, not {type(sources).__name__}.")
    ids = [_text(source, "Each of Memory.sources") for source in sources]
    return tuple(sorted(ids) if isinstance(sources, (set, frozenset)) else ids)


def _time(moment: object) -> datetime | None:
    if moment is None or moment != moment:  # pandas marks a missing time as unequal to itself
        return None
    if not isinstance(moment, datetime):
        raise ProviderError(f"Memory.time must be a datetime or None, not {type(moment).__name__}.")
    return datetime.combine(moment.date(), moment.timetz())
