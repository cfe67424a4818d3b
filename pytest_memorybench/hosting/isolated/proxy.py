"""The factory and the provider as this interpreter sees them."""

import contextlib
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_memorybench.hosting.isolated.process import Child, ChildLost, find_python
from pytest_memorybench.hosting.isolated.wire import Message, decode
from pytest_memorybench.models.runtime import Runtime
from pytest_memorybench.support.errors import MemorybenchError, UsageError

# For the calls that no timeout of the run covers.
_NEW_PROCESS_TIMEOUT = 300.0
_CLOSE_TIMEOUT = 60.0


class IsolatedProvider:
    """Stands in for an instance in another interpreter. It has the same abilities, and always `close`."""

    def __init__(self, child: Child, opened: Message) -> None:
        self._child = child
        # The child's own timing of the last call, which leaves out the pipes.
        self.last_seconds = 0.0
        for method in set(self._take(opened)) - {"close"}:
            setattr(self, method, functools.partial(self._call, method))

    @property
    def last_error(self) -> str:
        return self._child.last_error

    def close(self) -> None:
        try:
            if self._child.idle:
                self._child.ask("close", timeout=_CLOSE_TIMEOUT)
        finally:
            self._child.stop()

    def _call(self, method: str, *arguments: Any) -> Any:
        return self._take(self._child.ask("call", method, *arguments))

    def _take(self, reply: Message) -> Any:
        self.last_seconds = reply["seconds"]
        vars(self).update(decode(reply["attributes"]))
        return decode(reply["result"])


@dataclass(frozen=True)
class IsolatedFactory:
    """Stands in for a provider's class. It starts a process for each namespace, so a crash costs one history."""

    python: Path
    target: str
    options: Mapping[str, Any] = field(repr=False)
    root: Path
    runtime: Runtime = field(repr=False)
    # What the preflight found out.
    _found: dict[str, bool] = field(default_factory=dict, compare=False)

    def __call__(self, namespace: str) -> Any:
        child = Child(self.python, self.runtime)
        try:
            return IsolatedProvider(child, child.ask("open", self.target, self.root, self.options, namespace))
        except BaseException:
            child.stop()
            raise

    def preflight(self) -> None:
        """Raise `UsageError` for a bad interpreter, target or option, and `Unavailable` for a missing package."""
        try:
            self._found["agent"] = self._ask_in_new_process("preflight")
        except ChildLost as lost:
            raise UsageError(f"The option python names no interpreter that can load {self.target}: {lost}") from None

    def is_agent(self) -> bool:
        if not self._found:
            with contextlib.suppress(MemorybenchError):  # the run's own preflight reports it
                self.preflight()
        return self._found.setdefault("agent", False)

    def namespaces(self) -> list[str] | None:
        """The provider's namespaces, or None where it cannot list them."""
        names: list[str] | None = self._ask_in_new_process("namespaces")
        return names

    def _ask_in_new_process(self, do: str) -> Any:
        child = Child(self.python, self.runtime)
        try:
            return decode(child.ask(do, self.target, self.root, self.options, timeout=_NEW_PROCESS_TIMEOUT)["result"])
        finally:
            child.stop()


def isolated_factory(
    python: str, target: str, options: Mapping[str, Any], root: Path, runtime: Runtime
) -> IsolatedFactory:
    """The factory for `module:attr` or `/path/file.py:attr` in that interpreter. Nothing is started yet."""
    passed = {name: value for name, value in options.items() if name != "python"}
    return IsolatedFactory(find_python(python, root), target, passed, root, runtime)
