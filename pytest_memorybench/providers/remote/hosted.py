"""What every adapter of a hosted service does alike, so that each holds only what is particular to its service."""

import contextlib
import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

from pytest_memorybench.core.errors import ProviderError
from pytest_memorybench.core.provider import new_namespace, new_run_id, require_extra
from pytest_memorybench.core.secrets import redact
from pytest_memorybench.core.types import Memory, Query, Session
from pytest_memorybench.providers.remote.base import Remote, check_ours, ours, read_key
from pytest_memorybench.providers.remote.errors import excerpt
from pytest_memorybench.providers.remote.http_client import HttpClient, check_url
from pytest_memorybench.providers.remote.mcp_client import Http, McpClient
from pytest_memorybench.providers.remote.polling import wait_for_each
from pytest_memorybench.providers.remote.splitting import Granularity, Write, writes


@dataclass(frozen=True)
class Service:
    name: str
    url: str
    key_env: str
    # The variable that the maker's own tools read the address from.
    url_env: str | None = None
    scheme: str = "Bearer"
    over_mcp: bool = False

    def address(self, url: str | None) -> str:
        return check_url(self.name, url or os.environ.get(self.url_env or "") or self.url).rstrip("/")

    def headers(self) -> dict[str, str]:
        return {"Authorization": f"{self.scheme} {read_key(self.name, self.key_env)}"}


class Connected(Remote, ABC):
    """Constructing an instance changes nothing on the server, so one can also open a namespace that exists."""

    service: ClassVar[Service]
    version: str | None = None

    def __init__(self, namespace: str, url: str | None, **settings: Any) -> None:
        super().__init__(namespace)
        self.preflight(url=url)
        self._url = self.service.address(url)
        self.details: dict[str, Any] = {"url": redact(self._url), **settings}
        with self._connecting():
            self._connect()

    @classmethod
    def preflight(cls, **options: Any) -> None:
        cls.service.address(options.get("url"))
        cls.service.headers()
        if cls.service.over_mcp:
            require_extra(cls.service.name, "mcp", "mcp")

    @classmethod
    def namespaces(cls, **options: Any) -> list[str]:
        with contextlib.closing(cls(new_namespace(new_run_id()), **options)) as provider:
            return ours(provider._names())

    def search(self, query: Query, k: int) -> list[Memory]:
        return self._search(query, k)[:k] if k > 0 and query.text.strip() else []

    def delete(self) -> None:
        check_ours(self.service.name, self._namespace)
        self._delete()

    @abstractmethod
    def _connect(self) -> None:
        """Open the connection, and make one request that shows whether the key is good."""

    @abstractmethod
    def _search(self, query: Query, k: int) -> list[Memory]: ...

    @abstractmethod
    def _delete(self) -> None:
        """Succeeds where there is nothing to delete."""

    @abstractmethod
    def _names(self) -> Iterable[object]:
        """The names of all stores that the key can see, ours or not."""

    def _open_http(self, url: str) -> HttpClient:
        service = self.service
        client = HttpClient(service.name, url, service.headers(), service.key_env, self._note)
        return self._resources.enter_context(contextlib.closing(client))

    def _open_mcp(self, url: str) -> McpClient:
        client = McpClient(self.service.name, Http(url, self.service.headers(), self.service.key_env), note=self._note)
        self.version = client.version
        return self._resources.enter_context(contextlib.closing(client))

    def _failed(self, what: str, why: object) -> ProviderError:
        return ProviderError(f"{self.service.name}: {what}: {excerpt(why or 'no reason was given')}")

    def _check_k(self, k: int, most: int) -> None:
        if k > most:
            raise ProviderError(f"{self.service.name} gives at most {most} results, not {k}. Pass --mb-k {most}.")


class Hosted(Connected):
    """A service that is sent a turn or a session at a time, and may finish each write later."""

    # The most bytes of text in one write.
    write_limit: ClassVar[int]

    def __init__(self, namespace: str, url: str | None, granularity: Granularity, **settings: Any) -> None:
        self._granularity = granularity
        self._unconfirmed: deque[Any] = deque()
        super().__init__(namespace, url, granularity=granularity, **settings)

    def add(self, session: Session) -> None:
        for write in writes(session, self._granularity, self.write_limit):
            if (receipt := self._write(write)) is not None:
                self._unconfirmed.append(receipt)

    def ready(self) -> None:
        wait_for_each(self._unconfirmed, self._unfinished, self._note)

    @abstractmethod
    def _write(self, write: Write) -> Any:
        """Return what `_unfinished` needs to follow this write, or None if there is nothing to follow."""

    @abstractmethod
    def _unfinished(self, receipt: Any) -> str | None:
        """The state of a write, or None once it is searchable. Raises if it failed."""
