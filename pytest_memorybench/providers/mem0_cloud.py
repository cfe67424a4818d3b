"""Mem0 Platform. A namespace is a user."""

from collections.abc import Iterable
from typing import Any

from pytest_memorybench.core.provider import oldest_first
from pytest_memorybench.core.types import Memory, Query
from pytest_memorybench.providers.remote.base import present, unix_time
from pytest_memorybench.providers.remote.errors import Refused, quota_spent
from pytest_memorybench.providers.remote.hosted import Hosted, HostedOptions
from pytest_memorybench.providers.remote.http_client import segment, unless_status
from pytest_memorybench.providers.remote.polling import wait_until
from pytest_memorybench.providers.remote.replies import JsonReply, as_created, paged
from pytest_memorybench.providers.remote.splitting import Write, recalled


class Mem0Cloud(Hosted):
    name = "mem0-cloud"
    default_url = "https://api.mem0.ai"
    key_env = "MEM0_API_KEY"
    scheme = "Token"
    floor_setting = "threshold"
    # The service names no limit for a write. This one keeps a write well inside an extracting model's window.
    write_limit = 20_000
    version = "API v3"
    search_options = ("rerank",)

    class Options(HostedOptions):
        infer: bool = True
        rerank: bool = False

    def memories(self) -> list[Memory]:
        return oldest_first(map(_memory, as_created(self._held())))

    def _connect(self) -> None:
        self._http = self._open_http(self.url)
        self._request("GET", "/v1/ping/")

    def _write(self, write: Write) -> str | None:
        body = present(
            messages=[{"role": turn.role, "content": write.line(turn)} for turn in write.turns],
            user_id=self._namespace,
            metadata=write.metadata,
            timestamp=unix_time(write.time),
            infer=self.options.infer,
        )
        reply = self._request("POST", "/v3/memories/add/", body)
        return None if not self.options.infer and reply.get("results") else reply.name("event_id")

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
            rerank=self.options.rerank,
            reference_date=unix_time(query.time),
        )
        reply = self._request("POST", "/v3/memories/search/", body, repeatable=True)
        return [_memory(hit) for hit in reply.each("results")]

    def _held(self) -> list[JsonReply]:
        return list(self._listed("POST", "/v3/memories/", {"filters": {"user_id": self._namespace}}))

    def _forget(self, turn_id: str, receipts: list[str]) -> None:
        for memory in [memory for memory in self._held() if turn_id in memory.names("metadata.turn_id")]:
            with unless_status(404):
                self._request("DELETE", f"/v1/memories/{segment(memory.name('id'))}/")

    def _delete(self) -> None:
        with unless_status(404):
            reply = self._request("DELETE", "/v1/memories/", params={"user_id": self._namespace})
            if reply.get("event_id"):
                wait_until(lambda: self._unfinished(reply.name("event_id")), self._note)
        with unless_status(404):
            self._request("DELETE", f"/v2/entities/user/{self._namespace}/")

    def _names(self) -> Iterable[object]:
        return [entity.get("name") for entity in self._listed("GET", "/v1/entities/") if entity.get("type") == "user"]

    def _listed(self, method: str, path: str, body: Any = None) -> Iterable[JsonReply]:
        def page(number: int) -> tuple[list[JsonReply], int | None]:
            # `next` is a URL, which is never followed: the key would go with it.
            reply = self._request(method, path, body, params={"page": number}, repeatable=True)
            return reply.each("results"), number + 1 if reply.get("next") else None

        return paged(page, 1)

    def _request(self, method: str, path: str, body: Any = None, **options: Any) -> JsonReply:
        try:
            return self._http.request(method, path, body, **options)
        except Refused as error:
            if error.status == 413:  # this service's status for a spent quota
                raise quota_spent(str(error)) from None
            raise


def _memory(hit: JsonReply) -> Memory:
    return recalled(hit.text("memory"), hit.names("metadata.turn_id"), hit.time("metadata.session_time"))
