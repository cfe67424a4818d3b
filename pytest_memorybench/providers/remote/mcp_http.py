"""The HTTP client under an MCP connection.

The SDK loses the status of a refused request (2.x) or drops the connection over it (1.x). So rate limits are waited
out below the SDK, and any other failure reaches it as a JSON-RPC error, with the real error kept beside it.
"""

import asyncio
import importlib
import importlib.metadata
import json
from collections.abc import AsyncIterator, Mapping
from typing import Any

from pytest_memorybench.core.errors import MemorybenchError, ProviderError
from pytest_memorybench.providers.remote import clock, limits
from pytest_memorybench.providers.remote.polling import Note


class Unreachable(ProviderError):
    """No connection could be made, so nothing was sent."""


class McpHttp:
    def __init__(self, name: str, headers: Mapping[str, str], key_name: str | None, note: Note) -> None:
        self._name, self._key_name, self._note = name, key_name, note
        self._http = importlib.import_module("httpx" if importlib.metadata.version("mcp")[:2] == "1." else "httpx2")
        # Uncompressed, so that the bytes counted are the bytes kept.
        self.client = self._http.AsyncClient(
            headers={**headers, "Accept-Encoding": "identity"}, timeout=self._http.Timeout(None, connect=15)
        )
        self._plain_send, self.client.send = self.client.send, self._send
        self.failure: MemorybenchError | None = None

    async def _send(self, request: Any, **options: Any) -> Any:
        options.update(stream=True, follow_redirects=False)
        message = json.loads(request.content) if request.method == "POST" else {}
        if "id" not in message or "method" not in message:
            await asyncio.to_thread(limits.pace)
            return self._bounded(await self._plain_send(request, **options))
        try:
            return await self._accepted(request, options)
        except MemorybenchError as error:
            self.failure = error
        except (self._http.ConnectError, self._http.ConnectTimeout) as error:
            self.failure = Unreachable(f"{self._name} cannot be reached: {limits.excerpt(repr(error))}")
        except self._http.HTTPError as error:
            self.failure = ProviderError(f"{self._name} gave no reply: {limits.excerpt(repr(error))}")
        reply = {"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32603, "message": str(self.failure)}}
        return self._http.Response(200, json=reply, request=request)

    async def _accepted(self, request: Any, options: Mapping[str, Any]) -> Any:
        attempt = 0
        while True:
            attempt += 1
            await asyncio.to_thread(limits.pace)
            response = self._bounded(await self._plain_send(request, **options))
            if response.is_success:
                return response
            body = (await response.aread()).decode("utf-8", "replace")
            wait = limits.rate_limit_wait(response.headers, body, attempt) if response.status_code == 429 else None
            if wait is None:
                raise limits.refusal(self._name, response.status_code, body, self._key_name)
            self._note(f"{self._name} got HTTP 429: {limits.excerpt(body)}")
            while wait > 0:  # in steps, so that closing need not wait for a sleeping thread
                await asyncio.to_thread(clock.sleep, min(wait, 1.0))
                wait -= 1.0

    def _bounded(self, response: Any) -> Any:
        owner, inner = self, response.stream

        class Bounded(self._http.AsyncByteStream):  # type: ignore[name-defined,misc]
            async def __aiter__(self) -> AsyncIterator[bytes]:
                size = 0
                async for block in inner:
                    size += len(block)
                    if size > limits.LARGEST_REPLY:
                        owner.failure = limits.too_large(owner._name)
                        raise owner.failure
                    yield block

            async def aclose(self) -> None:
                await inner.aclose()

        response.stream = Bounded()
        return response
