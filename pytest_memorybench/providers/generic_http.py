"""Any system with a JSON API. With only a URL it speaks the protocol in docs/how-to/http-and-mcp.md."""

import contextlib
from collections.abc import Mapping
from typing import Any, ClassVar

from pytest_memorybench.core.errors import Unavailable
from pytest_memorybench.core.types import Memory, Query, Reply, ToolCall
from pytest_memorybench.providers.remote.base import rfc3339, unix_time
from pytest_memorybench.providers.remote.configured import Configured, hits_in, request_headers
from pytest_memorybench.providers.remote.errors import Refused, excerpt
from pytest_memorybench.providers.remote.http_client import HttpClient, check_url, segment, unless_status
from pytest_memorybench.providers.remote.replies import JsonReply
from pytest_memorybench.providers.remote.steps import (
    STEPS,
    TABLE,
    TEXT,
    Keys,
    Step,
    Tables,
    as_text,
    check_steps,
    fill,
    fill_text,
    placeholders,
    used_by,
)
from pytest_memorybench.support.errors import UsageError, unknown_name
from pytest_memorybench.support.secrets import redact

_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
_NAMESPACE = {"namespace": "{namespace}"}
_PROTOCOL: Mapping[str, Step] = {
    "add": {"path": "/add", "body": {**_NAMESPACE, "session_id": "{session_id}", "time": "{time}", "turns": "{turns}"}},
    "search": {"path": "/search", "body": {**_NAMESPACE, "query": "{query}", "k": "{k}", "time": "{time}"}},
    "ready": {"path": "/ready", "body": _NAMESPACE},
    "delete": {"path": "/delete", "body": _NAMESPACE},
    "namespaces": {"path": "/namespaces"},
    "version": {"path": "/version"},
}
# Made only where the settings ask for it: a server that lacks one must be known before a test relies on it.
_ON_REQUEST: Mapping[str, Step] = {
    "context": {"path": "/context", "body": {**_NAMESPACE, "query": "{query}", "time": "{time}"}},
    "chat": {"path": "/chat", "body": {**_NAMESPACE, "thread": "{thread}", "message": "{message}", "time": "{time}"}},
    "forget": {"path": "/forget", "body": {**_NAMESPACE, "turn_id": "{turn_id}"}},
    "memories": {"path": "/memories", "body": {**_NAMESPACE, "cursor": "{cursor}"}, "next": "next"},
}
_BODY = (dict | list | str, "a table, a list or text")
_NOT_OFFERED = (404, 405, 501)


class GenericHttp(Configured):
    name = "http"
    request_keys: ClassVar[Keys] = {"method": TEXT, "path": TEXT, "params": TABLE, "body": _BODY}

    class Options(Tables, kw_only=True):
        version: Step | None = None
        context: Step | None = None
        chat: Step | None = None

    @classmethod
    def is_agent(cls, **options: Any) -> bool:
        return options.get("chat") is not None

    def context(self, query: Query) -> list[Memory]:
        reply = self._run("context", query=query.text, time=rfc3339(query.time), timestamp=unix_time(query.time))
        step = self._steps["context"]
        whole = reply.get(step.get("results", "results"))
        if isinstance(whole, str) and "separator" not in step:
            return [Memory(whole)]
        return [self._memory(hit, step) for hit in hits_in(reply, "context", step)]

    def chat(self, thread: str, message: Query) -> Reply:
        self._begin_writing()
        step, time = self._steps["chat"], message.time
        reply = self._run("chat", thread=thread, message=message.text, time=rfc3339(time), timestamp=unix_time(time))
        if "ready" in self._steps and "id" not in used_by(self._steps["ready"], self.request_keys):
            self._expect(())
        # A reply may leave out the list of calls when there were none.
        calls = [
            ToolCall(call.text(step.get("call_name", "name")), call.get(step.get("call_arguments", "arguments")) or {})
            for call in reply.each(step.get("calls", "calls"), optional=True)
        ]
        text, saw = reply.text(step.get("text", "text")), step.get("saw", "saw")
        if "saw" not in step and reply.get(saw) is None:
            return Reply(text, calls)
        shown = [reply.at(saw)] if isinstance(reply.get(saw), str) else reply.each(saw)
        # A model's message that only calls a tool has no text.
        return Reply(text, calls, [self._memory(each, {"time": ""}) for each in shown if not _is_textless(each)])

    def _connect(self) -> None:
        options = self.options
        self._use(_steps(options))
        self._optional = set(STEPS) - {"add", "search", *options.steps(self.name)}
        self.details = {"url": redact(options.url)}
        headers = request_headers(self.name, options.headers, options.key_env, self._namespace)
        self._http = self._own(
            HttpClient(self.name, options.url, headers, options.key_env, self._note, self.runtime.pace)
        )
        if "version" not in self._steps:
            with contextlib.suppress(Refused):  # any answer shows that the server is there
                self._http.request("GET", "", repeatable=False)
        elif (reply := self._run("version")) is not None:
            self.version = excerpt(reply.name(self._steps["version"].get("text", "version")), 100)

    @classmethod
    def preflight(cls, **options: Any) -> None:
        if not options.get("url"):
            raise Unavailable("http needs the address of a server. Pass --mb-option url=URL, or see its settings.")
        check_url(cls.name, options["url"])
        steps = _steps(cls.Options(**options))
        by_header = "namespace" in placeholders(options.get("headers"), "headers")
        check_steps(cls.name, steps, cls.request_keys, set(STEPS) if by_header else set())
        for name, step in steps.items():
            path = step.get("path", "")
            if not path.startswith("/") or "?" in path or "#" in path or not path.isprintable():
                raise UsageError(
                    f'The table `{name}` of http needs a path such as "/{name}". A query goes in `params`.'
                )
            if _method(step) not in _METHODS:
                raise unknown_name(f"method in the table `{name}` of http:", step["method"], _METHODS)
        request_headers(cls.name, options.get("headers"), options.get("key_env"), "")

    def _send(self, name: str, values: Mapping[str, Any]) -> JsonReply | None:
        step = self._steps[name]
        params = fill(step.get("params", {}), values)
        # After a write there is something to delete, so a 404 then means a wrong path.
        may_be_gone = name == "delete" and not self._has_written
        with unless_status(*(_NOT_OFFERED if name in self._optional else (404,) if may_be_gone else ())):
            return self._http.request(
                _method(step),
                fill_text(step["path"], values, segment),
                fill(step.get("body"), values),
                params={key: as_text(value) for key, value in params.items()},
                repeatable=name not in ("create", "add", "chat"),
            )
        return None


def _is_textless(message: JsonReply) -> bool:
    return message.has("role") and message.get("content") is None and message.get("text") is None


def _method(step: Step) -> str:
    return str(step.get("method", "POST" if "body" in step else "GET")).upper()


def _steps(options: Tables) -> dict[str, Step]:
    """A table without a path amends the protocol's step. A system with paths of its own gets no step unasked."""
    tables = options.steps("http")
    own_api = any("path" in tables.get(name, {}) for name in ("add", "search", "context", "chat"))
    needed = () if "chat" in tables else ("add",) if "context" in tables else ("add", "search")
    steps = {
        name: step for name, step in _PROTOCOL.items() if (name in needed if name in ("add", "search") else not own_api)
    }
    defaults = {**_PROTOCOL, **_ON_REQUEST}
    return steps | {name: t if "path" in t else {**defaults.get(name, {}), **t} for name, t in tables.items()}
