"""Any server that speaks the two requests of the Agent Memory Leaderboard. A namespace is a user."""

import contextlib
import uuid
from collections.abc import Iterator
from datetime import datetime, timezone
from typing import Any

import msgspec

from pytest_memorybench.core.errors import ProviderError, Unavailable
from pytest_memorybench.core.provider import spoken
from pytest_memorybench.core.types import Memory, Query, Session
from pytest_memorybench.providers.remote.base import Remote, present, unix_time
from pytest_memorybench.providers.remote.configured import request_headers
from pytest_memorybench.providers.remote.errors import Refused, excerpt
from pytest_memorybench.providers.remote.http_client import HttpClient, check_url
from pytest_memorybench.providers.remote.replies import JsonReply
from pytest_memorybench.providers.remote.steps import check_concurrency
from pytest_memorybench.support.secrets import redact

# A Unix time past this is in milliseconds: in seconds it would be after the year 5000.
_MOST_SECONDS = 10**11
# The most that the leaderboard puts into one Add, as its entrants report.
_MOST_MESSAGES, _MOST_WORDS = 20, 2000
# Version 1 sent each session whole.
_ADAPTER_VERSION = 2


class Aml(Remote):
    """The protocol has no source ids, so results are traced by their text. It has no deletion either."""

    class Options(msgspec.Struct):
        url: str = ""
        key_env: str | None = None
        headers: dict[str, str] | None = None
        concurrent_searches: int = 1

    def __init__(self, namespace: str, **given: Any) -> None:
        super().__init__(namespace)
        self.preflight(**given)
        options = self.Options(**given)
        self.details = {"url": redact(options.url), "adapter": _ADAPTER_VERSION, "same_since": _ADAPTER_VERSION}
        self.concurrent_searches = options.concurrent_searches
        self._dated = False
        headers = request_headers("aml", options.headers, options.key_env, namespace)
        self._http = self._own(HttpClient("aml", options.url, headers, options.key_env, self._note, self.runtime.pace))
        with self._connecting(), contextlib.suppress(Refused):  # any answer shows that the server is there
            self._http.request("GET", "", repeatable=False)

    @classmethod
    def preflight(cls, **given: Any) -> None:
        options = cls.Options(**given)
        if not options.url:
            raise Unavailable("aml needs the address that /add and /search are under. Pass --mb-option url=URL.")
        check_url("aml", options.url)
        check_concurrency("aml", options.concurrent_searches)
        request_headers("aml", options.headers, options.key_env, "")

    def add(self, session: Session) -> None:
        if not session.turns:
            return
        seconds = unix_time(session.time)
        self._dated |= seconds is not None
        messages = [
            present(role=t.role, content=spoken(t), timestamp=seconds and seconds * 1000) for t in session.turns
        ]
        for batch in _batches(messages):
            self._add(session.id, batch)

    def _add(self, session_id: str, messages: list[dict[str, Any]]) -> None:
        ids = {"request_id": uuid.uuid4().hex, "user_id": self._namespace, "session_id": session_id}
        reply = self._http.request("POST", "/add", {**ids, "messages": messages})
        if reply.get("success") is not True:
            raise ProviderError(f'{reply.request} did not reply with "success": true: {excerpt(repr(reply.value))}')
        for name, sent in ids.items():
            if reply.get(name) != sent:
                raise ProviderError(f"{reply.request} must repeat {name} in its reply: {excerpt(repr(reply.value))}")

    def search(self, query: Query, k: int) -> list[Memory]:
        body = {"query": query.text, "user_id": self._namespace, "top_k": k}
        hits = self._http.request("POST", "/search", body, repeatable=True).unless_error().each("data")
        # Where no date was sent, the server's is the day of this run.
        return [Memory(hit.text("content"), (), _created(hit) if self._dated else None) for hit in hits]


def _batches(messages: list[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    """A session's messages, split into Adds. A message that is over the limit by itself goes whole, and alone."""
    batch: list[dict[str, Any]] = []
    words = 0
    for message in messages:
        length = len(message["content"].split())
        if batch and (len(batch) == _MOST_MESSAGES or words + length > _MOST_WORDS):
            yield batch
            batch, words = [], 0
        batch.append(message)
        words += length
    yield batch


def _created(hit: JsonReply) -> datetime | None:
    """The protocol leaves the form open: ISO 8601, or a Unix time in seconds or milliseconds."""
    with contextlib.suppress(ValueError, OverflowError, OSError):
        number = float(str(hit.get("created_at")))
        return datetime.fromtimestamp(number / 1000 if abs(number) > _MOST_SECONDS else number, timezone.utc)
    return hit.time("created_at")
