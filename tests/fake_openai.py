"""An OpenAI-compatible server on loopback, for chat and embeddings.

    with FakeOpenAI(reply=lambda request: "Paris", delay=0.01) as server:
        server.script(Fault.rate_limit(), Fault.cut_off())   # the next two requests
        chat_model(server.spec(), Runtime()).complete("The capital of France?")
        assert len(server.requests) == 3

`reply` gets a `Request`, and returns the reply's text or a `Fault`.
"""

import base64
import contextlib
import json
import re
import socket
import struct
import threading
import time
import zlib
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Request:
    path: str
    # Names in lower case.
    headers: dict
    body: dict

    @property
    def is_chat(self):
        return "/chat/completions" in self.path

    @property
    def system(self):
        return self._said_by("system")

    @property
    def prompt(self):
        return self._said_by("user")

    @property
    def texts(self):
        """What is to be embedded."""
        texts = self.body.get("input", [])
        return [texts] if isinstance(texts, str) else texts

    def _said_by(self, role):
        return "\n".join(str(m["content"]) for m in self.body.get("messages", []) if m["role"] == role)


@dataclass(frozen=True)
class Fault:
    """Anything but an ordinary reply. `body` (JSON or bytes) is sent as it is; without it, a chat reply is made."""

    status: int = 200
    body: object = None
    headers: dict = field(default_factory=dict)
    text: str | None = ""
    finish_reason: str = "stop"
    # "before" closes the connection without a reply, "midway" after half of one.
    drop: str | None = None

    @classmethod
    def http(cls, status, message="Something went wrong.", *, retry_after=0, **fields):
        """`fields` are the error's `type`, `code` and `param`. By default the client need not wait."""
        error = {"message": message, "type": "server_error", "param": None, "code": None, **fields}
        return cls(status, {"error": error}, {} if retry_after is None else {"Retry-After": str(retry_after)})

    @classmethod
    def rate_limit(cls, retry_after=0):
        return cls.http(429, "Too many requests.", retry_after=retry_after, type="requests", code="rate_limit_exceeded")

    @classmethod
    def tools_with_reasoning(cls):
        said = "Function tools with reasoning_effort are not supported here. Set reasoning_effort to 'none'."
        return cls.http(400, said, type="invalid_request_error", param="reasoning_effort")

    @classmethod
    def shut_down(cls, model, status=404):
        return cls.http(status, f"The model `{model}` has been deprecated.", code="model_not_found")

    @classmethod
    def quota(cls):
        return cls.http(429, "No quota is left.", type="insufficient_quota")

    @classmethod
    def bad_key(cls):
        return cls.http(401, "The key is wrong.", type="invalid_request_error", code="invalid_api_key")

    @classmethod
    def empty(cls):
        return cls(text=None)

    @classmethod
    def cut_off(cls, text="The answer is"):
        return cls(text=text, finish_reason="length")

    @classmethod
    def dropped(cls, when="before"):
        return cls(text="Lost.", drop=when)


def word_vector(text, size=64):
    """Hashed counts of words: texts that share words are near each other."""
    vector = [0.0] * size
    for word in re.findall(r"\w+", text.lower()) or [""]:
        vector[zlib.crc32(word.encode()) % size] += 1.0
    return vector


def count_tokens(text):
    """One for each word or sign."""
    return len(re.findall(r"\w+|[^\w\s]", text))


class FakeOpenAI:
    """`reply`, `embed`, `delay` and `usage` may be changed while it runs, and so may `served` and `routes`."""

    def __init__(self, reply=lambda request: "OK", *, embed=word_vector, delay=0.0, usage=True):
        self.reply = reply if callable(reply) else lambda request: reply
        self.embed = embed
        self.delay = delay
        self.usage = usage
        # The model's name in replies, where it is not the one that was asked for.
        self.served = None
        # The JSON of other routes, by path. Requests for them are kept out of `requests`.
        self.routes = {}
        self.requests = []
        self.peak_concurrency = 0
        self._active = 0
        self._faults = deque()
        self._lock = threading.Lock()

    def reset(self):
        """Become a new server at the same address, which saves a test the cost of a new client."""
        self.__init__()

    def __enter__(self):
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()
        for connection in list(self._server.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def spec(self, model="fake"):
        return f"openai-compat:{model}@{self.url}"

    def script(self, *faults):
        """The next requests get these, in order: a `Fault`, a reply's text, or None for the ordinary reply."""
        self._faults.extend(faults)

    @property
    def chats(self):
        return [request for request in self.requests if request.is_chat]

    def respond(self, request):
        with self._lock:
            self.requests.append(request)
            self._active += 1
            self.peak_concurrency = max(self.peak_concurrency, self._active)
            outcome = self._faults.popleft() if self._faults else None
        try:
            time.sleep(self.delay)
            if outcome is None:
                outcome = self.reply(request) if request.is_chat else self.embed_all(request)
            fault = outcome if isinstance(outcome, Fault) else Fault(text=outcome)
            return fault, self._completion(request, fault) if fault.body is None else fault.body
        finally:
            with self._lock:
                self._active -= 1

    def embed_all(self, request):
        if "/embeddings" not in request.path:
            return Fault.http(404, "No such route.")
        vectors = [[float(value) for value in self.embed(text)] for text in request.texts]
        if request.body.get("encoding_format") == "base64":
            vectors = [base64.b64encode(struct.pack(f"<{len(v)}f", *v)).decode() for v in vectors]
        data = [{"object": "embedding", "index": index, "embedding": v} for index, v in enumerate(vectors)]
        read = sum(map(count_tokens, request.texts))
        usage = {"usage": {"prompt_tokens": read, "total_tokens": read}} if self.usage else {}
        return Fault(body={"object": "list", "model": self.served or request.body.get("model"), "data": data, **usage})

    def _completion(self, request, fault):
        read, written = count_tokens(f"{request.system} {request.prompt}"), count_tokens(fault.text or "")
        usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        message = {"role": "assistant", "content": fault.text}
        return {
            "id": "chatcmpl-fake",
            "object": "chat.completion",
            "created": 0,
            "model": self.served or request.body.get("model"),
            "choices": [{"index": 0, "message": message, "finish_reason": fault.finish_reason}],
            **({"usage": usage} if self.usage else {}),
        }


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, fake):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.fake = fake
        self.connections = set()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        with contextlib.suppress(ConnectionError):
            super().handle()
        self.server.connections.discard(self.connection)

    def do_GET(self):
        reply = self.server.fake.routes.get(self.path.partition("?")[0], Fault.http(404, "No such route."))
        reply = reply() if callable(reply) else reply
        self._send(*((reply, reply.body) if isinstance(reply, Fault) else (Fault(), reply)))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.startswith("/api/"):
            return self.do_GET()
        headers = {name.lower(): value for name, value in self.headers.items()}
        return self._send(*self.server.fake.respond(Request(self.path, headers, body)))

    def _send(self, fault, reply):
        self.close_connection = fault.drop is not None
        if fault.drop == "before":
            return
        content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(fault.status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(content),
            **fault.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if fault.drop else content)

    def log_message(self, *arguments):
        pass
