"""Mem0 Platform. A namespace is a user."""

from collections.abc import Iterable
from typing import Any

from pytest_memorybench.core.types import Memory, Query
from pytest_memorybench.providers.remote.base import present
from pytest_memorybench.providers.remote.errors import Refused, quota_spent
from pytest_memorybench.providers.remote.hosted import Hosted, Service
from pytest_memorybench.providers.remote.http_client import segment, unless_status
from pytest_memorybench.providers.remote.paging import paged
from pytest_memorybench.providers.remote.polling import wait_until
from pytest_memorybench.providers.remote.replies import Reply
from pytest_memorybench.providers.remote.splitting import Granularity, Write, recalled
from pytest_memorybench.providers.remote.times import unix_time


class Mem0Cloud(Hosted):
    service = Service("mem0-cloud", "https://api.mem0.ai", "MEM0_API_KEY", scheme="Token")
    # The service names no limit for a write. This one keeps a write well inside an extracting model's window.
    write_limit = 20_000
    version = "API v3"

    def __init__(
        self,
        namespace: str,
        *,
        url: str | None = None,
        granularity: Granularity = "turn",
        infer: bool = True,
        rerank: bool = False,
    ) -> None:
        self._infer, self._rerank = infer, rerank
        super().__init__(namespace, url, granularity, infer=infer, rerank=rerank, threshold=0)

    def _connect(self) -> None:
        self._http = self._open_http(self._url)
        self._request("GET", "/v1/ping/")

    def _write(self, write: Write) -> str | None:
        body = present(
            messages=[{"role": turn.role, "content": write.line(turn)} for turn in write.turns],
            user_id=self._namespace,
            metadata=write.metadata,
            timestamp=unix_time(write.time),
            infer=self._infer,
        )
        reply = self._request("POST", "/v3/memories/add/", body)
        return None if not self._infer and reply.get("results") else reply.name("event_id")

    def _unfinished(self, receipt: str) -> str | None:
        event = self._request("GET", f"/v1/event/{segment(receipt)}/")
        status = event.text("status")
        if status == "FAILED":
            raise self._failed(f"event {receipt} failed", event.get("error"))
        return None if status == "SUCCEEDED" else f"event {receipt} is {status}"

    def _search(self, query: Query, k: int) -> list[Memory]:
        self._check_k(k, 1000)
        body = present(
            query=query.text,
            filters={"user_id": self._namespace},
            top_k=k,
            threshold=0,
            rerank=self._rerank,
            reference_date=unix_time(query.time),
        )
        hits = self._request("POST", "/v3/memories/search/", body, repeatable=True).each("results")
        return [recalled(h.text("memory"), h.names("metadata.turn_id"), h.time("metadata.session_time")) for h in hits]

    def _delete(self) -> None:
        with unless_status(404):
            reply = self._request("DELETE", "/v1/memories/", params={"user_id": self._namespace})
            if reply.get("event_id"):
                wait_until(lambda: self._unfinished(reply.name("event_id")), self._note)
        with unless_status(404):
            self._request("DELETE", f"/v2/entities/user/{self._namespace}/")

    def _names(self) -> Iterable[object]:
        def page(number: int) -> tuple[list[Reply], int | None]:
            # `next` is a URL, which is never followed: the key would go with it.
            reply = self._request("GET", "/v1/entities/", params={"page": number})
            return reply.each("results"), number + 1 if reply.get("next") else None

        return [entity.get("name") for entity in paged(page, 1) if entity.get("type") == "user"]

    def _request(self, method: str, path: str, body: Any = None, **options: Any) -> Reply:
        try:
            return self._http.request(method, path, body, **options)
        except Refused as error:
            if error.status == 413:  # this service's status for a spent quota
                raise quota_spent(str(error)) from None
            raise
