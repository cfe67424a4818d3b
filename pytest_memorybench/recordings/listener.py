"""The gateway's HTTP server. It lets through only a request with the token, whose body is JSON."""

import contextlib
import hmac
import json
import re
import selectors
import socket
import socketserver
import sys
import threading
from collections.abc import Mapping
from http.server import BaseHTTPRequestHandler
from typing import Any, Protocol
from urllib.parse import parse_qsl, unquote

from pytest_memorybench.models.spec import GATEWAY_TOKEN
from pytest_memorybench.recordings import wire
from pytest_memorybench.support.secrets import is_secret_name, redact, register_secret

LARGEST_REQUEST = 32 << 20
WRONG_TOKEN = (
    "The provider's model calls came with another API key than the gateway's token. Let its client read "
    f"OPENAI_API_KEY or ANTHROPIC_API_KEY, or give a server of its own the value of {GATEWAY_TOKEN}."
)
# These headers belong to one connection or one try, or hold the key. All others are passed on.
_NOT_PASSED_ON = re.compile(
    r"host|connection|keep-alive|te|trailer|transfer-encoding|expect|accept(-encoding)?|content-.*|proxy-.*"
    r"|authorization|x-api-key|idempotency-key|x-stainless-.*"
)
_ROUTE = re.compile(r"(/[\w@:~-][\w@:~.-]*)+", re.ASCII)
_OWN_ADDRESS = "Give the client that makes this call its server's address and key in the code."


class TurnedAway(Exception):
    """The caller gets this message as an error, with what the model's server `said`."""

    def __init__(self, status: int, message: str, said: Mapping[str, Any] | None = None) -> None:
        super().__init__(message)
        self.status, self.said = status, said or {}


class Stranger(TurnedAway):
    """A request with no key at all, which need not be the provider's."""


class Service(Protocol):
    def reply_to(self, request: wire.ModelRequest) -> wire.Reply:
        """May raise `TurnedAway`."""

    def turned_away(self, refusal: TurnedAway) -> None:
        """A call did not get as far as `reply_to`."""


class Listener(socketserver.ThreadingTCPServer):
    daemon_threads = True
    # On Windows this would let a second program take the port.
    allow_reuse_address = sys.platform != "win32"
    request_queue_size = 1024

    def __init__(self, host: str, port: int, token: str, service: Service) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)
        self.token, self.service = token, service
        self._connections: set[socket.socket] = set()
        reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = f"http://{f'[{reachable}]' if ':' in host else reachable}:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.2,), name="memorybench-gateway", daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()
        for connection in self._connections.copy():
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def finish_request(self, request: Any, client_address: Any) -> None:
        self._connections.add(request)
        try:
            with contextlib.suppress(OSError):  # the caller has gone
                super().finish_request(request, client_address)
        finally:
            self._connections.discard(request)


class _Handler(BaseHTTPRequestHandler):
    server: Listener
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        # The Agents SDK shares its connections in a process, and one that is kept would fail on the next event loop.
        self.close_connection |= self.headers.get("x-stainless-async", "").startswith("async")
        try:
            request = self._request()
        except TurnedAway as refusal:
            self.close_connection = True
            self.server.service.turned_away(refusal)
            self._send(refusal.status, "application/json", wire.encode_error(str(refusal), refusal.said))
            self._let_the_caller_finish()
            return
        try:
            self._send(200, *wire.encode(request, self.server.service.reply_to(request)))
        except TurnedAway as refusal:
            self._send(refusal.status, "application/json", wire.encode_error(str(refusal), refusal.said))

    do_GET = do_PUT = do_PATCH = do_DELETE = do_POST

    def log_message(self, format: str, *arguments: Any) -> None:
        pass

    def _request(self) -> wire.ModelRequest:
        path, key = self._admitted()
        route = path.removeprefix("/v1")
        named = f"{self.command} {redact(path)[:80]!a}"
        if not _ROUTE.fullmatch(route) or self.headers.get("upgrade", "").lower() == "websocket":
            raise TurnedAway(404, f"The gateway does not serve {named}. {_OWN_ADDRESS}")
        try:
            body = json.loads(self._content() or b"{}")
        except (ValueError, RecursionError):
            body = None
        if not isinstance(body, dict):
            raise TurnedAway(400, f"The gateway takes only JSON objects, and {named} sent none. {_OWN_ADDRESS}")
        if route in wire.ROUTES:
            self._check(route, body)
        query = tuple(parse_qsl(self.path.partition("?")[2], keep_blank_values=True))
        return wire.ModelRequest(route, body, self._passed_on(), self._hung_up, key, self.command, query)

    def _check(self, route: str, body: dict[str, Any]) -> None:
        if self.command != "POST":
            raise TurnedAway(404, f"The gateway serves only POST to {route}. {_OWN_ADDRESS}")
        # A stored prompt or a thread may hold the rest.
        if body.get("thread") or (route == wire.RESPONSES and body.get("prompt")):
            return
        if not isinstance(body.get("model"), str):
            raise TurnedAway(400, f"A request to {route} must name its model.")
        messages = body.get("messages") if route in (wire.CHAT, wire.MESSAGES) else [{}]
        if not (messages and isinstance(messages, list) and all(isinstance(each, dict) for each in messages)):
            raise TurnedAway(400, f"A request to {route} must have a list of messages.")

    def _passed_on(self) -> dict[str, str]:
        headers: dict[str, str] = {}
        for name, value in ((name.lower(), value.strip()) for name, value in self.headers.items()):
            is_plain = value.isascii() and value.isprintable()
            if is_plain and not _NOT_PASSED_ON.fullmatch(name) and self.server.token not in value:
                headers[name] = f"{headers[name]},{value}" if name in headers else value
                register_secret(value if is_secret_name(name) else "")
        return headers

    def _admitted(self) -> tuple[str, wire.ApiKey | None]:
        """The path, and the caller's own key. The token is either the API key or the first part of the path."""
        path = self.path.partition("?")[0]
        first, _, rest = path.removeprefix("/").partition("/")
        offered = [
            wire.ApiKey(self.headers.get("x-api-key", "").strip(), is_bearer=False),
            wire.ApiKey(self.headers.get("authorization", "").partition(" ")[2].strip(), is_bearer=True),
        ]
        has_token = any(self._is_token(key.text) for key in offered)
        if not self._is_token(unquote(first)):
            if not has_token:
                kind = TurnedAway if any(key.text for key in offered) else Stranger
                raise kind(401, WRONG_TOKEN)
            return path, None
        own = None if has_token else next((key for key in offered if key.text), None)
        register_secret(own.text if own else "")
        return f"/{rest}", own

    def _is_token(self, text: str) -> bool:
        return hmac.compare_digest(text.encode(), self.server.token.encode())

    def _content(self) -> bytes:
        if "chunked" not in self.headers.get("transfer-encoding", "").lower():
            return self._read(int(self.headers.get("content-length", 0)), 0)
        content = bytearray()
        while size := int(self.rfile.readline(100).partition(b";")[0], 16):
            content += self._read(size, len(content))
            self.rfile.readline(2)
        self.rfile.readline(2)
        return bytes(content)

    def _read(self, size: int, before: int) -> bytes:
        if not 0 <= size <= LARGEST_REQUEST - before:
            raise TurnedAway(413, f"A request to the gateway may have up to {LARGEST_REQUEST >> 20} MiB.")
        return self.rfile.read(size)

    def _hung_up(self) -> bool:
        try:
            with selectors.DefaultSelector() as selector:
                selector.register(self.connection, selectors.EVENT_READ)
                return bool(selector.select(0)) and not self.connection.recv(1, socket.MSG_PEEK)
        except (OSError, ValueError):
            return True

    def _send(self, status: int, content_type: str, content: bytes) -> None:
        self.send_response_only(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(content)))
        # The makers' SDKs obey this. The gateway has waited out whatever could pass.
        self.send_header("x-should-retry", "false")
        if self.close_connection:
            self.send_header("connection", "close")
        self.end_headers()
        self.wfile.write(content)

    def _let_the_caller_finish(self) -> None:
        """Closing with a body unread would reset the connection, and the caller would never see why."""
        self.connection.shutdown(socket.SHUT_WR)
        self.connection.settimeout(1)
        for _ in range(1024):
            if not self.rfile.read(1 << 16):
                return
