"""One of our embedders behind OpenAI's route on loopback, for a system that takes its embeddings from a server."""

import contextlib
import contextvars
import hmac
import json
import secrets
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from pytest_memorybench.models.base import Embedder


class EmbeddingServer:
    def __init__(self, embedder: Embedder) -> None:
        # Other users of this machine can reach the port, and the embedder may cost money.
        self.key = secrets.token_hex(16)
        self.dimensions = int(embedder.embed(["size"]).shape[1])
        self.embedded = 0
        self._embedder = embedder
        self._failure: Exception | None = None
        self._context = contextvars.copy_context()
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_EmbeddingHandler,), {"owner": self}))
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        """Charge the block's requests to this thread's account, and raise a failure that the system may swallow."""
        self._context = contextvars.copy_context()
        try:
            yield
        finally:
            failure, self._failure = self._failure, None
            if failure:
                raise failure

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def reply(self, request: bytes) -> tuple[int, dict[str, Any]]:
        try:
            texts = json.loads(request)["input"]
            with self._lock:
                rows = self._context.run(self._embedder.embed, [texts] if isinstance(texts, str) else texts).tolist()
                self.embedded += len(rows)
        except Exception as error:
            self._failure = error
            # A status that clients do not retry: the embedder has done that.
            return 400, {"error": {"message": "The embedder failed."}}
        data = [{"object": "embedding", "index": index, "embedding": row} for index, row in enumerate(rows)]
        return 200, {"object": "list", "model": self._embedder.name, "data": data}


class _EmbeddingHandler(BaseHTTPRequestHandler):
    owner: EmbeddingServer
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        if not hmac.compare_digest(self.headers.get("Authorization", "").encode(), f"Bearer {self.owner.key}".encode()):
            self.send_error(401)
            return
        status, reply = self.owner.reply(self.rfile.read(int(self.headers["Content-Length"])))
        content = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, format: str, *args: Any) -> None:
        pass
