"""A small routed HTTP server, and the store and ranking that all fakes share."""

import inspect
import json
import re
import threading
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

KEY = "sk-loopback-0123456789"
# Where the server chooses the size of a page, it is small, so that every list has several.
PAGE = 2
NOW = "2026-01-01T00:00:00Z"


class Answer(Exception):
    """Raised by a route to reply with another status than 200. A status of None drops the connection."""

    def __init__(self, status, body=None, headers=None):
        self.status, self.body, self.headers = status, body, headers or {}


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: object
    body: object


@dataclass
class Record:
    """One write. It is searchable once its state has been asked for `polls` times."""

    space: str
    text: str
    metadata: dict
    time: object
    polls: int
    fails: bool
    id: str = field(default_factory=lambda: str(uuid.uuid4()))

    def poll(self):
        self.polls = max(0, self.polls - 1)
        return self.polls


def route(method, pattern):
    def mark(function):
        function.routes = [*getattr(function, "routes", ()), (method, re.compile(pattern.replace("{}", "([^/]+)")))]
        return function

    return mark


def require(condition, message, status=400):
    if not condition:
        raise Answer(status, {"error": message})


def words(text):
    return set(re.findall(r"\w+", text.lower()))


def page_of(items, number, size=PAGE):
    return items[(number - 1) * size : number * size]


class Fake:
    scheme = "Bearer"
    # What an adapter's `url` has after the port.
    prefix = ""
    write_path = "^$"
    search_path = "/search"

    def __init__(self):
        self.records, self.requests = [], []
        self.polls = 3
        # Texts that the service has derived, and that no search returns.
        self.summaries = []
        # A write whose text holds this word fails.
        self.failing_word = None
        self.quota_spent = False
        # Functions that see each request first, and may raise an Answer.
        self.interceptors = []
        members = (getattr(self, name) for name, _ in inspect.getmembers(type(self), inspect.isfunction))
        self._routes = [(*found, member) for member in members for found in getattr(member, "routes", ())]
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        self.host = f"http://127.0.0.1:{self._server.server_port}"
        self.url = self.host + self.prefix
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def is_write(self, request):
        return request.method == "POST" and re.search(self.write_path, request.path) is not None

    def is_search(self, request):
        return self.search_path in request.path

    def interrupt(self, answer, when=lambda request: True, times=1):
        left = iter(range(times))

        def interceptor(request):
            if when(request) and next(left, None) is not None:
                raise answer

        self.interceptors.append(interceptor)

    def store(self, space, text, metadata=None, time=None, polls=None):
        fails = bool(self.failing_word and self.failing_word in text)
        self.records.append(Record(space, text, metadata or {}, time, self.polls if polls is None else polls, fails))
        return self.records[-1]

    def find(self, record_id):
        found = [record for record in self.records if record.id == record_id]
        require(found, "not found", 404)
        return found[0]

    def spaces(self):
        return list(dict.fromkeys(record.space for record in self.records))

    def remove(self, space):
        self.records = [record for record in self.records if record.space != space]

    def ranked(self, space, query, limit, threshold=0):
        """Pairs of a record and the share of the query's words that it has. A space of None is every space."""
        asked = words(query)
        ready = [r for r in self.records if space in (None, r.space) and not r.polls and not r.fails]
        scored = [(record, len(asked & words(record.text)) / max(1, len(asked))) for record in ready]
        return sorted((pair for pair in scored if pair[1] >= threshold), key=lambda pair: -pair[1])[:limit]

    def authorize(self, request):
        given = request.headers.get("Authorization")
        require(given == f"{self.scheme} {KEY}", f"invalid key: {given}", 401)

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            for interceptor in self.interceptors:
                interceptor(request)
            self.authorize(request)
            for method, pattern, function in self._routes:
                if method == request.method and (found := pattern.fullmatch(request.path)):
                    return function(request, *map(unquote, found.groups()))
            raise Answer(404, {"error": "no such route"})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self):
        url, raw = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length") or 0))
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), self.headers, json.loads(raw or "null"))
        try:
            answer = Answer(200, self.server.fake.answer(request))
        except Answer as raised:
            answer = raised
        if answer.status is None:
            self.close_connection = True
            return
        body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        self.send_response(answer.status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(body), **answer.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_DELETE = _serve

    def handle(self):
        try:
            super().handle()
        except ConnectionError:  # a client that has read enough
            return

    def log_message(self, *arguments):
        pass
