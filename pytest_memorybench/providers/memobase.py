"""Memobase, hosted or self-hosted. A namespace is a user, whose id is derived from it and whose data holds it."""

import json
import uuid
from collections.abc import Iterable
from typing import Any, Literal

from pytest_memorybench.core.provider import oldest_first
from pytest_memorybench.core.types import Memory, Query
from pytest_memorybench.providers.remote.base import present
from pytest_memorybench.providers.remote.errors import Refused, excerpt, quota_spent
from pytest_memorybench.providers.remote.hosted import Hosted, HostedOptions
from pytest_memorybench.providers.remote.http_client import segment, unless_status
from pytest_memorybench.providers.remote.polling import wait_until
from pytest_memorybench.providers.remote.replies import JsonReply, as_created, paged
from pytest_memorybench.providers.remote.splitting import Write

_WAIT = {"wait_process": "true"}
# The server counts its window from the day of the write, and would drop a kept namespace's events after 180 days.
_DAYS = 36_500
_CONTEXT_TOKENS = 3000
# Its lists have no pages, only a limit.
_NO_LIMIT = 10**9


class Memobase(Hosted):
    name = "memobase"
    default_url = "https://api.memobase.dev"
    key_env = "MEMOBASE_API_KEY"
    url_env = "MEMOBASE_PROJECT_URL"
    floor_setting = "threshold"
    # A flush keeps only the newest 16,384 tokens.
    write_limit = 12_000
    version = "API v1"
    _unsaved = False

    class Options(HostedOptions):
        mode: Literal["events", "gists", "context"] = "events"

    def ready(self) -> None:
        if self._unsaved:
            wait_until(lambda: self._unfinished(None), self._note)
            self._request("PUT", f"/users/{self._user}", {"data": self._user_data()})
            self._unsaved = False

    def memories(self) -> list[Memory]:
        """The events, which hold the gists too, and then the profile."""
        if not self._exists:
            return []
        events = self._request("GET", f"/users/event/{self._user}", params={"topk": _NO_LIMIT}).each("events")
        if missing := self._origins.keys() - {event.name("id") for event in events}:
            raise self._failed("the list of events is incomplete", f"it lacks {len(missing)} that were written")
        profile = self._request("GET", f"/users/profile/{self._user}", params={"max_token_size": _NO_LIMIT})
        entries = [Memory(entry.text("content")) for entry in as_created(profile.each("profiles"))]
        return oldest_first(map(self._event, as_created(events))) + entries

    def _connect(self) -> None:
        self._user = _user_id(self._namespace)
        self._exists = False
        # Hits carry no metadata, so what each event came from is kept here, and in the user's data.
        self._origins: dict[str, Any] = {}
        self._http = self._open_http(f"{self.url}/api/v1")
        self._request("GET", "/healthcheck")
        with unless_status(404):
            self._origins = _ours(self._request("GET", f"/users/{self._user}").at("data")).get("origins") or {}
            self._exists = True

    def _write(self, write: Write) -> None:
        if not self._exists:
            self._request("POST", "/users", {"id": self._user, "data": self._user_data()})
            self._exists = True
        self._unsaved = True
        said_at = write.time.isoformat(" ", "minutes") if write.time else None
        messages = [present(role=t.role, content=t.text, alias=t.speaker, created_at=said_at) for t in write.turns]
        blob = {"blob_type": "chat", "blob_data": {"messages": messages}}
        inserted = self._request("POST", f"/blobs/insert/{self._user}", blob, params=_WAIT)
        # A flush for each write: a short one would stay in the buffer, and an event then has one origin.
        flushed = self._request("POST", f"/users/buffer/{self._user}/chat", params=_WAIT)
        for event in (*inserted.names("chat_results.*.event_id"), *flushed.names("*.event_id")):
            self._origins[event] = write.metadata

    def _unfinished(self, receipt: None) -> str | None:
        # In the order that a blob passes through them, so that none slips between two requests.
        for status in ("idle", "processing", "failed"):
            path = f"/users/buffer/capacity/{self._user}/chat"
            if blobs := self._request("GET", path, params={"status": status}).each("ids"):
                if status == "failed":
                    raise self._failed(f"{len(blobs)} write(s) failed", None)
                return f"{len(blobs)} write(s) are {status}"
        return None

    def _search(self, query: Query, k: int) -> list[Memory]:
        if not self._exists:
            return []
        if self.options.mode == "context":
            return self._context(query)
        params = {"query": query.text, "topk": k, "similarity_threshold": 0, "time_range_in_days": _DAYS}
        if self.options.mode == "gists":
            reply = self._request("GET", f"/users/event_gist/search/{self._user}", params=params)
            return [Memory(gist.text("gist_data.content")) for gist in reply.each("gists")]
        reply = self._request("GET", f"/users/event/search/{self._user}", params=params)
        return [self._event(event) for event in reply.each("events")]

    def _forget(self, turn_id: str, receipts: list[None]) -> None:
        """Deletes the turn's events. What it added to the user's profile cannot be told apart, and stays."""
        for event in [event for event, origin in self._origins.items() if origin.get("turn_id") == turn_id]:
            self._request("DELETE", f"/users/event/{self._user}/{segment(event)}")
            del self._origins[event]
            self._unsaved = True
        self.ready()

    def _delete(self) -> None:
        with unless_status(404):
            self._request("DELETE", f"/users/{self._user}")
        self._exists, self._unsaved, self._origins = False, False, {}

    def _names(self) -> Iterable[object]:
        def page(offset: int) -> tuple[list[JsonReply], int | None]:
            users = self._request("GET", "/project/users", params={"limit": 100, "offset": offset}).each("users")
            return users, offset + len(users) if users else None

        for user in paged(page, 0):
            if user.name("id")[14:15] == "5":  # ours are of version 5
                data = user.at("additional_fields")
                if data.value is None:
                    data = self._request("GET", f"/users/{segment(user.name('id'))}").at("data")
                name = str(_ours(data).get("namespace"))
                if _user_id(name) == user.name("id"):
                    yield name

    def _event(self, event: JsonReply) -> Memory:
        lines = [event.get("event_data.event_tip"), *event.names("event_data.profile_delta.*.content")]
        if not event.has("event_data"):
            raise event.lacks("object", "event_data")
        origin = JsonReply(self._origins.get(event.name("id")), event.request)
        return Memory("\n".join(map(str, filter(None, lines))), origin.names("turn_id"), origin.time("session_time"))

    def _context(self, query: Query) -> list[Memory]:
        params = {
            "max_token_size": _CONTEXT_TOKENS,
            "chats_str": json.dumps([{"role": "user", "content": query.text}], ensure_ascii=False),
            "event_similarity_threshold": 0,
            "time_range_in_days": _DAYS,
        }
        return [Memory(self._request("GET", f"/users/context/{self._user}", params=params).text("context"))]

    def _user_data(self) -> dict[str, Any]:
        return {"memorybench": {"format": 1, "namespace": self._namespace, "origins": self._origins}}

    def _request(self, method: str, path: str, body: Any = None, **options: Any) -> JsonReply:
        """Errors arrive as HTTP 200, with the real status in `errno`."""
        reply = self._http.request(method, path, body, **options)
        errno = reply.get("errno")
        if type(errno) is not int:
            raise reply.lacks("number", "errno")
        said = f"{reply.request} got error {errno}: {excerpt(reply.get('errmsg'))}"
        if errno == 503 and path.startswith("/blobs/insert/"):
            raise quota_spent(said)
        if errno:
            advice = f" Check the key in {self.key_env}." if errno in (401, 403) else ""
            raise Refused(said + advice, errno)
        return reply.at("data")


def _user_id(namespace: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"memorybench:{namespace}"))


def _ours(data: JsonReply) -> JsonReply:
    """A server may keep an update's whole body as the user's data."""
    return data.at("memorybench" if data.has("memorybench") else "data.memorybench")
