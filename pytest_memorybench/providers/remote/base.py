"""The base of providers that hold connections or processes, and helpers for their requests."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pytest_memorybench.core.errors import Unavailable
from pytest_memorybench.models.runtime import UsesRuntime
from pytest_memorybench.providers.remote.errors import Unreachable
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.secrets import register_secret

Closable = TypeVar("Closable", bound=Any)


class Remote(UsesRuntime):
    """Closes what it has opened, and keeps in `last_error` what it is waiting for."""

    last_error = ""

    def __init__(self, namespace: str) -> None:
        self._namespace = namespace
        self._resources = contextlib.ExitStack()

    def close(self) -> None:
        self._resources.close()

    def _note(self, state: str) -> None:
        self.last_error = state

    def _own(self, resource: Closable) -> Closable:
        self._resources.callback(resource.close)
        return resource

    def _temporary_folder(self) -> Path:
        folder = tempfile.TemporaryDirectory(prefix="memorybench-", ignore_cleanup_errors=True)
        return Path(self._resources.enter_context(folder))

    @contextlib.contextmanager
    def _connecting(self) -> Iterator[None]:
        """Release everything if the constructor fails, since the caller then has no instance to close."""
        try:
            yield
        except BaseException as error:
            self.close()
            if isinstance(error, Unreachable):
                raise Unavailable(str(error)) from None
            raise


def read_key(name: str, variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not key:
        raise Unavailable(f"{name} needs a key. Set the environment variable {variable}.")
    register_secret(key)
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{name}: the key in {variable} holds a character that HTTP cannot send. Copy it again.")
    return key


def use_environment(prefix: str, settings: Mapping[str, str]) -> None:
    """Make these the only variables with a system's prefix, so that the user's own settings change no score."""
    for name in [name for name in os.environ if name.startswith(prefix)]:
        del os.environ[name]
    os.environ.update({prefix + name: value for name, value in settings.items()})


def loopback_without_proxy() -> dict[str, str]:
    """The variables that keep requests to this machine away from a proxy."""
    hosts = (os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or "").split(",")
    return dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join(filter(None, dict.fromkeys([*hosts, "127.0.0.1"]))))


def present(**fields: Any) -> dict[str, Any]:
    """The fields that have a value: not every server takes null for "not given"."""
    return {name: value for name, value in fields.items() if value is not None and value != {}}
