"""One warm connection to an MCP server, for synchronous callers. Works with the SDK's versions 1.30 and 2."""

import asyncio
import concurrent.futures
import contextlib
import inspect
import os
import tempfile
import threading
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from pytest_memorybench.core.errors import ProviderError, Unavailable
from pytest_memorybench.core.provider import require_extra
from pytest_memorybench.providers.remote.errors import NoConnection, excerpt
from pytest_memorybench.providers.remote.mcp_http import McpHttp
from pytest_memorybench.providers.remote.replies import JsonReply, paged
from pytest_memorybench.support.decoding import json_or_raw
from pytest_memorybench.support.errors import MemorybenchError
from pytest_memorybench.support.retries import Note, ignore

_START_TIMEOUT = 300.0
_CLOSE_TIMEOUT = 15.0
# HTTP's statuses and JSON-RPC's codes for an invalid request, an unknown method and an unsupported version.
_REFUSED_HANDSHAKE = (400, 404, -32600, -32601, -32602, -32022)


@dataclass(frozen=True)
class Stdio:
    """A server to start. Beside `env` it inherits only the basics, such as PATH and HOME."""

    command: str
    args: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    cwd: str | None = None


@dataclass(frozen=True)
class Http:
    """A server that speaks streamable HTTP. `key_name` is the variable to name when it refuses the key."""

    url: str
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    key_name: str | None = None
    pace: Callable[[], None] = lambda: None


class ToolError(ProviderError):
    """The tool ran, and reported a failure."""


class McpClient:
    """Connects on construction, and raises `Unavailable` where the server cannot be started or reached.

    `name` stands in error messages. A call has no time limit of its own: `close()`, from any thread, ends it.
    """

    def __init__(self, name: str, server: Stdio | Http, *, note: Note = ignore) -> None:
        require_extra(name, "mcp", "mcp")
        self._name, self._server, self._note = name, server, note
        try:
            self._connect("initialize")
        except MemorybenchError as error:
            if not self._may_speak_newer_protocol():
                raise
            # On a new connection, since a server may hold one to the protocol that it was first asked for.
            try:
                self._connect("discover")
            except MemorybenchError:
                raise error from None

    def _connect(self, handshake: Literal["initialize", "discover"]) -> None:
        name, server, note = self._name, self._server, self._note
        self._handshake = handshake
        self._http = (
            McpHttp(name, server.headers, server.key_name, note, server.pace) if isinstance(server, Http) else None
        )
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self._session: Any = None
        self._started: concurrent.futures.Future[Any] = concurrent.futures.Future()
        self._ended: concurrent.futures.Future[str] = concurrent.futures.Future()
        self._loop = asyncio.new_event_loop()
        self._stop = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name=f"mcp-{name}", daemon=True)
        self._thread.start()
        try:
            info = self._result(self._started, "the handshake", _START_TIMEOUT)
        except BaseException as error:
            self.close()
            if isinstance(error, NoConnection) or (isinstance(error, ProviderError) and self._http is None):
                raise Unavailable(str(error)) from None
            raise
        self.version: str | None = getattr(info, "version", None) or None

    def call(self, tool: str, arguments: Mapping[str, Any]) -> Any:
        """The tool's structured result, else its text (a list, for several blocks), read as JSON where it is JSON.

        The wrapper `{"result": ...}`, which servers put around what is no object, is taken off.
        """
        reply = self._ask(f"the tool {tool}", lambda: self._session.call_tool(tool, dict(arguments)))
        texts = [block["text"] for block in reply.get("content") or () if block.get("type") == "text"]
        if reply.get("isError"):
            raise ToolError(f"{self._name}: the tool {tool} failed: {excerpt(' '.join(texts))}")
        value = reply.get("structuredContent")
        if value is None:
            return _parsed(texts[0]) if len(texts) == 1 else [_parsed(text) for text in texts]
        if isinstance(value, dict) and set(value) == {"result"}:
            value = value["result"]
        return _parsed(value) if isinstance(value, str) else value

    def reply(self, tool: str, arguments: Mapping[str, Any]) -> JsonReply:
        return JsonReply(self.call(tool, arguments), f"{self._name}: the tool {tool}")

    def tools(self) -> dict[str, Mapping[str, Any]]:
        """The JSON schema of each tool's arguments, by the tool's name."""
        from mcp.types import PaginatedRequestParams

        def page(cursor: str | None) -> tuple[list[Any], Any]:
            params = PaginatedRequestParams(cursor=cursor) if cursor else None
            reply = self._ask("the list of tools", lambda: self._session.list_tools(params=params))
            return reply["tools"], reply.get("nextCursor")

        return {tool["name"]: tool["inputSchema"] for tool in paged(page)}

    def close(self) -> None:
        """End the connection, and the server where it was started here. May be called again."""
        with contextlib.suppress(RuntimeError):  # the loop has ended
            self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join(_CLOSE_TIMEOUT)
        self._log.close()

    def _ask(self, what: str, request: Callable[[], Awaitable[Any]]) -> dict[str, Any]:
        async def ask() -> dict[str, Any]:
            return dict((await request()).model_dump(by_alias=True))

        if self._ended.done():
            raise self._failed(what, self._ended.result())
        return dict(self._result(asyncio.run_coroutine_threadsafe(ask(), self._loop), what, None))

    def _result(self, future: concurrent.futures.Future[Any], what: str, timeout: float | None) -> Any:
        concurrent.futures.wait([future, self._ended], timeout, concurrent.futures.FIRST_COMPLETED)
        if not future.done() or future.cancelled():
            ended = self._ended.result() if self._ended.done() else None
            raise self._failed(what, ended or (f"no reply in {timeout:g} s" if timeout else "it was cancelled"))
        if (error := future.exception()) is not None:
            raise self._http_failure(error) or self._failed(what, _cause(error))
        return future.result()

    def _http_failure(self, error: BaseException) -> MemorybenchError | None:
        return self._http.failures.get(str(error)) if self._http else None

    def _failed(self, what: str, cause: str) -> MemorybenchError:
        return ProviderError(f"{self._name}: {what} failed: {cause}{self._last_words()}")

    def _last_words(self) -> str:
        if self._log.closed:
            return ""
        self._log.seek(max(0, os.fstat(self._log.fileno()).st_size - 4000))
        words = excerpt(self._log.read().decode("utf-8", "replace"), 4000)[-500:]
        return f" The server's log ends: {words}" if words else ""

    def _run(self) -> None:
        why = "the connection is closed"
        try:
            self._loop.run_until_complete(self._hold())
        except BaseException as error:
            why = _cause(error)
        finally:
            self._ended.set_result(why)
            if calls := asyncio.all_tasks(self._loop):
                for call in calls:
                    call.cancel()
                self._loop.run_until_complete(asyncio.wait(calls, timeout=1))
            self._loop.close()

    async def _hold(self) -> None:
        """The SDK's contexts must be entered and left by one task."""
        from mcp import ClientSession

        async with contextlib.AsyncExitStack() as stack:
            streams = await stack.enter_async_context(await self._transport(stack))
            self._session = await stack.enter_async_context(ClientSession(streams[0], streams[1]))
            greeting = asyncio.ensure_future(self._greet())
            stack.callback(greeting.cancel)
            await self._stop.wait()

    async def _greet(self) -> None:
        try:
            greeting = await getattr(self._session, self._handshake)()
            self._started.set_result(
                getattr(greeting, "serverInfo", None) or getattr(self._session, "server_info", None)
            )
        except Exception as error:
            self._started.set_exception(error)

    def _may_speak_newer_protocol(self) -> bool:
        """Whether the server refused `initialize` itself, which protocol 2026-07-28 replaces with `discover`."""
        error = self._started.exception() if self._started.done() else None
        if error is None or not hasattr(self._session, "discover"):
            return False
        return getattr(self._http_failure(error), "status", getattr(error, "code", None)) in _REFUSED_HANDSHAKE

    async def _transport(self, stack: contextlib.AsyncExitStack) -> Any:
        from mcp import StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        server = self._server
        if isinstance(server, Stdio):
            start = StdioServerParameters(
                command=server.command, args=list(server.args), env=dict(server.env), cwd=server.cwd
            )
            return stdio_client(start, errlog=self._log)
        assert self._http is not None
        # Version 2 caps an event at 1 MiB. The cap on a whole reply takes its place.
        capped = "max_sse_event_size" in inspect.signature(streamable_http_client).parameters
        client = await stack.enter_async_context(self._http.client)
        return streamable_http_client(
            server.url, http_client=client, **({"max_sse_event_size": None} if capped else {})
        )


def _parsed(text: str) -> Any:
    return json_or_raw(text) if text.lstrip()[:1] in ("{", "[") else text


def _cause(error: BaseException) -> str:
    while inner := getattr(error, "exceptions", None):
        error = inner[0]
    return excerpt(f"{type(error).__name__}: {error}")
