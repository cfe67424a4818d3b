"""The bases of providers that hold connections or processes, and helpers for their requests."""

import contextlib
import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pytest_memorybench.core.errors import ProviderError, Unavailable
from pytest_memorybench.core.provider import NAMESPACE, new_namespace, new_run_id
from pytest_memorybench.models.runtime import UsesRuntime
from pytest_memorybench.providers.remote.errors import NoConnection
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
            if isinstance(error, NoConnection):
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


class RemoteStore(Remote, ABC):
    """A provider whose namespaces live on a server, and so must be listed and deleted.

    Constructing an instance changes nothing on the server, so one can also open a namespace that exists.
    """

    name: ClassVar[str]
    Options: ClassVar[type[Any]]
    version: str | None = None

    def __init__(self, namespace: str, **options: Any) -> None:
        super().__init__(namespace)
        self.preflight(**options)
        self.options = self.Options(**options)
        with self._connecting():
            self._connect()

    @classmethod
    def namespaces(cls, **options: Any) -> list[str]:
        with contextlib.closing(cls(new_namespace(new_run_id()), **options)) as provider:
            return sorted({name for name in provider._names() if isinstance(name, str) and NAMESPACE.fullmatch(name)})

    def delete(self) -> None:
        # Some services read `*` or an empty name as everything.
        if not NAMESPACE.fullmatch(name := self._namespace):
            raise ProviderError(f"{self.name} will not delete {name!r}: pytest-memorybench did not make that name.")
        self._delete()

    @classmethod
    @abstractmethod
    def preflight(cls, **options: Any) -> None: ...

    @abstractmethod
    def _connect(self) -> None:
        """Open the connection, and make one request that shows whether the key is good."""

    @abstractmethod
    def _delete(self) -> None:
        """Delete the namespace. Succeeds where there is nothing to delete."""

    @abstractmethod
    def _names(self) -> Iterable[object]:
        """The names of all stores that the key can see, ours or not."""


def in_utc(time: datetime) -> datetime:
    """A time without a zone is read as UTC, so that the machine's zone moves no date."""
    return time.astimezone(timezone.utc) if time.tzinfo else time.replace(tzinfo=timezone.utc)


def rfc3339(time: datetime | None) -> str | None:
    return in_utc(time).isoformat(timespec="seconds").replace("+00:00", "Z") if time else None


def unix_time(time: datetime | None) -> int | None:
    return int(in_utc(time).timestamp()) if time else None
