"""The base of providers whose namespaces live on a server, and so must be listed and deleted."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar

from pytest_memorybench.core.errors import ProviderError
from pytest_memorybench.core.provider import NAMESPACE, new_namespace, new_run_id
from pytest_memorybench.providers.remote.base import Remote


class RemoteStore(Remote, ABC):
    """Constructing an instance changes nothing on the server, so one can also open a namespace that exists."""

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
