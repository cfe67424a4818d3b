"""The HTTP client under an MCP connection.

The SDK loses the status of a refused request (2.x) or drops the connection over it (1.x). So rate limits are waited
out below the SDK, and any other failure reaches it as a JSON-RPC error, with the real error kept beside it.
"""

import asyncio
import functools
import importlib
import importlib.metadata
import json
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any

from pytest_memorybench.core.errors import ProviderError
from pytest_memorybench.providers.remote import errors
from pytest_memorybench.providers.remote.errors import NoConnection, excerpt, rate_limited, refusal, too_large
from pytest_memorybench.support.decoding import json_or_raw
from pytest_memorybench.support.errors import MemorybenchError
from pytest_memorybench.support.retries import Note, retry_async


class McpHttp:
    def __init__(
        self, name: str, headers: Mapping[str, str], key_name: str | None, note: Note, pace: Callable[[], None]
    ) -> None:
        self._name, self._key_name, self._note, self._pace = name, key_name, note, pace
        self._http = importlib.import_module("httpx" if importlib.metadata.version("mcp")[:2] == "1." else "httpx2")
        # Uncompressed, so that the bytes counted are the bytes kept.
        self.client = self._http.AsyncClient(
            headers={**headers, "Accept-Encoding": "identity"}, timeout=self._http.Timeout(None, connect=15)
        )
        self._plain_send, self.client.send = self.client.send, self._send
        # By message, which is all that passes through the SDK. Overlapping calls may fail in different ways.
        self.failures: dict[str, MemorybenchError] = {}

    async def _send(self, request: Any, **options: Any) -> Any:
        options.update(stream=True, follow_redirects=False)
        message = json.loads(request.content) if request.method == "POST" else {}
        if "id" not in message or "method" not in message:
            await asyncio.to_thread(self._pace)
            return self._bounded(await self._plain_send(request, **options), None)
        try:
            return await retry_async(functools.partial(self._accepted, request, options, message["id"]), self._note)
        except MemorybenchError as error:
            failure = error
        except (self._http.ConnectError, self._http.ConnectTimeout) as error:
            failure = NoConnection(f"{self._name} cannot be reached: {excerpt(repr(error))}")
        except self._http.HTTPError as error:
            failure = ProviderError(f"{self._name} gave no reply: {excerpt(repr(error))}")
        return self._http.Response(200, json=self._error_reply(message["id"], failure), request=request)

    def _error_reply(self, request_id: object, failure: MemorybenchError) -> dict[str, Any]:
        self.failures[str(failure)] = failure
        return {"jsonrpc": "2.0", "id": request_id, "error": {"code": -32603, "message": str(failure)}}

    async def _accepted(self, request: Any, options: Mapping[str, Any], request_id: object) -> Any:
        await asyncio.to_thread(self._pace)
        response = self._bounded(await self._plain_send(request, **options), request_id)
        if response.is_success and _is_stream(response):
            return response
        body = (await response.aread()).decode("utf-8", "replace")
        if response.status_code == 429:
            raise rate_limited(self._name, response.headers, body)
        if not response.is_success:
            raise refusal(self._name, response.status_code, body, self._key_name)
        self._check_reply(body)
        return response

    def _check_reply(self, body: str) -> None:
        """Version 1 of the SDK would wait for ever for a reply that it can read."""
        reply = json_or_raw(body)
        valid = isinstance(reply, dict) and reply.get("jsonrpc") == "2.0" and reply.get("id") is not None
        if not valid or not isinstance(reply.get("result", reply.get("error")), dict):
            raise ProviderError(f"{self._name} gave a reply that is not MCP: {excerpt(body)}")

    def _bounded(self, response: Any, request_id: object) -> Any:
        if response.headers.get("content-encoding", "identity") != "identity":
            raise ProviderError(f"{self._name} compressed a reply unasked, so its size cannot be bounded.")
        owner, inner = self, response.stream

        class Bounded(self._http.AsyncByteStream):  # type: ignore[name-defined,misc]
            async def __aiter__(self) -> AsyncIterator[bytes]:
                size = 0
                async for block in inner:
                    size += len(block)
                    if size > errors.LARGEST_REPLY:
                        failure = too_large(owner._name)
                        if not _is_stream(response):
                            raise failure
                        # Under another name, the event that was cut off is ignored.
                        yield b"\nevent: cut-off"
                        yield f"\n\ndata: {json.dumps(owner._error_reply(request_id, failure))}\n\n".encode()
                        return
                    yield block

            async def aclose(self) -> None:
                await inner.aclose()

        response.stream = Bounded()
        return response


def _is_stream(response: Any) -> bool:
    return bool(response.headers.get("content-type", "").lower().startswith("text/event-stream"))
