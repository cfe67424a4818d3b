import contextlib
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest


@pytest.fixture(autouse=True)
def _loopback_only(monkeypatch):
    """A test that would reach for a real dataset fails before it connects."""
    stream = httpx.stream

    def guarded(method, url, **options):
        assert url.startswith("http://127.0.0.1:"), f"a test asked for {url}"
        return stream(method, url, verify=False, **options)  # Loading certificates is slow, and plain HTTP needs none.

    monkeypatch.setattr(httpx, "stream", guarded)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


class FileServer(ThreadingHTTPServer):
    """Serves `files` by path, with range requests."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.redirects, self.requests = {}, {}, []
        self.ranges = True
        self.content_type = "application/octet-stream"
        # The connection is dropped after this many bytes of a reply.
        self.cut = None
        # Statuses, each with its headers, that answer the next requests.
        self.refusals = []
        self.authorizations, self.sent = [], 0


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name, asked = self.path[1:], self.headers.get("Range")
        self.server.requests.append((name, asked))
        self.server.authorizations.append(self.headers.get("Authorization"))
        if self.server.refusals:
            status, headers = self.server.refusals.pop(0)
            return self._send(status, b"", headers)
        if name in self.server.redirects:
            return self._send(302, b"", {"Location": f"/{self.server.redirects[name]}"})
        if name not in self.server.files:
            return self._send(404, b"", {})
        body = self.server.files[name]
        if not (asked and self.server.ranges):
            return self._send(200, body, {})
        first, last = re.fullmatch(r"bytes=(\d*)-(\d*)", asked).groups()
        start = int(first) if first else max(0, len(body) - int(last))
        part = body[start : int(last) + 1 if first and last else None]
        if not part:
            return self._send(416, b"", {"Content-Range": f"bytes */{len(body)}"})
        return self._send(206, part, {"Content-Range": f"bytes {start}-{start + len(part) - 1}/{len(body)}"})

    def _send(self, status, body, headers):
        self.server.sent += len(body)
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body), "Content-Type": self.server.content_type}.items():
            self.send_header(name, str(value))
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(body[: self.server.cut])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with FileServer() as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()
