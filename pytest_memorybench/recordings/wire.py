"""The endpoints that the gateway serves, and what a request and a reply look like on each."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from pytest_memorybench.models import streams
from pytest_memorybench.models.calls import TokenUsage, as_count, usage_in

# The routes whose form is known. Any other is passed on as it is.
CHAT, RESPONSES, EMBEDDINGS, MESSAGES = ROUTES = "/chat/completions", "/responses", "/embeddings", "/messages"
# A reply's body, or the events of its stream.
Reply = dict[str, Any] | list[dict[str, Any]]

# Holds a reply that is no JSON object: a list, or None for an empty one.
BARE = "mb:value"
# What holds the words of a message, of a tool's call or result, or of a text to rank.
CONTENT_FIELDS = ("text", "content", "input", "output", "arguments", "query", "document", "documents", "texts")
_FREE = re.compile(r"/conversations(/.*)?|.*/(input_tokens|count_tokens|cancel)")
# These say how a reply travels or who is billed, and nothing about what it holds.
_NOT_COMPARED = ("stream_options", "user", "safety_identifier", "prompt_cache_key")
# OpenAI's responses repeat these parts of their request.
_ECHOED = ("instructions", "tools", "text", "prompt", "metadata", "user", "safety_identifier", "prompt_cache_key")
# Where llama.cpp and vLLM can give the prompt back.
_PROMPT_FIELDS = ("__verbose", "prompt", "prompt_logprobs", "prompt_token_ids")
# These differ between two replies that say the same.
_INCIDENTAL = ("id", "created", "created_at", "completed_at", "usage", "timings", "system_fingerprint", "obfuscation")


class ApiKey(NamedTuple):
    text: str
    # Whether it came in `authorization`, and not in `x-api-key`.
    is_bearer: bool


@dataclass(frozen=True)
class ModelRequest:
    route: str
    body: dict[str, Any]
    # Those that are passed on, by their names in lower case.
    headers: Mapping[str, str] = field(default_factory=dict)
    # Whether the caller has given up waiting.
    abandoned: Callable[[], bool] = lambda: False
    # The caller's own key, where it gave one in place of the token.
    key: ApiKey | None = field(default=None, repr=False)
    method: str = "POST"
    query: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    @property
    def model(self) -> str:
        """Or the route, where it names none."""
        return str(self.body.get("model") or self.route)

    @property
    def is_free(self) -> bool:
        """Whether it only reads, counts or keeps something, and so is no model call."""
        return self.method != "POST" or _FREE.fullmatch(self.route) is not None

    @property
    def may_create(self) -> bool:
        """Whether its reply may be something that the server keeps and changes, such as a conversation."""
        return self.method == "POST" and not self.route.startswith(ROUTES)

    @property
    def earlier_reply(self) -> str:
        """The id of the reply that it continues, which the server holds. Empty if there is none."""
        thread = self.body.get("thread")
        message = thread.get("previous_message_id") if isinstance(thread, dict) else None
        return str(self.body.get("previous_response_id") or message or "")

    @property
    def last_words(self) -> list[str]:
        """The texts of its last message, which stay when a system sends a refused request in another form."""
        said = self.body.get("messages") or self.body.get("input")
        last = said[-1:] if isinstance(said, list) else said
        return [text for name, text in texts_in(last, "content") if name in CONTENT_FIELDS]

    @property
    def streams(self) -> bool:
        return bool(self.body.get("stream"))

    def compared(self) -> dict[str, Any]:
        """All of the request that decides its reply."""
        body = {name: value for name, value in self.body.items() if name not in (*_NOT_COMPARED, "stream")}
        # A chat completion is stored in one form, whether it was streamed or not.
        body |= {"stream": True} if self.streams and self.route != CHAT else {}
        body |= {"anthropic-beta": beta} if (beta := self.headers.get("anthropic-beta")) else {}
        if self.route not in ROUTES:
            body = {"body": body, "method": self.method, "query": sorted(map(list, self.query))}
        return {**body, "endpoint": self.route}


def texts_in(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Each text of JSON data, after the name of the field that holds it."""
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict):
        for inner, item in value.items():
            yield from texts_in(item, inner)
    elif isinstance(value, list):
        for item in value:
            yield from texts_in(item, name)


def bodies(reply: Reply) -> list[dict[str, Any]]:
    """The reply's body, or each state of it that its stream holds."""
    if isinstance(reply, dict):
        return [reply]
    return [event[name] for event in reply for name in ("response", "message") if isinstance(event.get(name), dict)]


def usage(request: ModelRequest, reply: Reply) -> TokenUsage:
    counts: dict[str, Any] = {}
    # Anthropic's stream gives the counts in two events, of which the later holds.
    for holder in (*bodies(reply), *(reply if isinstance(reply, list) else ())):
        if isinstance(holder.get("usage"), dict):
            counts |= {name: value for name, value in holder["usage"].items() if value is not None}
    used = usage_in(counts)
    if request.route not in ROUTES and used.output_tokens is None:
        return replace(used, input_tokens=used.input_tokens or as_count(counts.get("total_tokens")), output_tokens=0)
    written = 0 if request.route == EMBEDDINGS else used.output_tokens
    # No prompt is empty: a server that counts 0 does not count.
    return replace(used, input_tokens=used.input_tokens or None, output_tokens=written)


def drop_prompt(request: ModelRequest, reply: Reply) -> None:
    for body in bodies(reply) if request.route in (*ROUTES, "/completions") else ():
        for name in _PROMPT_FIELDS + (_ECHOED if request.route == RESPONSES else ()):
            body.pop(name, None)


def substance(reply: Reply) -> object:
    """What the model said."""
    if isinstance(reply, list):
        return [substance(event) for event in reply]
    kept = {name: value for name, value in reply.items() if name not in _INCIDENTAL}
    return {name: substance(value) if isinstance(value, dict) else value for name, value in kept.items()}


def encode(request: ModelRequest, reply: Reply) -> tuple[str, bytes]:
    """The content type and the content that the caller gets."""
    if request.route == RESPONSES:
        for body in bodies(reply):
            body.update({"tools": [], **{name: request.body[name] for name in _ECHOED if name in request.body}})
    if request.route == CHAT and request.streams and isinstance(reply, dict):
        options = request.body.get("stream_options")
        reply = streams.chunks_of(reply, isinstance(options, dict) and bool(options.get("include_usage")))
    if isinstance(reply, list):
        named = request.route != CHAT and any("type" in event for event in reply)
        return "text/event-stream", streams.render(reply, named=named)
    if BARE in reply:
        return "application/json", b"" if reply[BARE] is None else json.dumps(reply[BARE]).encode()
    return "application/json", json.dumps(reply).encode()


def encode_error(message: str, said: Mapping[str, Any]) -> bytes:
    """In a form that the clients of both makers read. `said` is what the model's server gave."""
    return json.dumps({"type": "error", "error": {"type": "memorybench_gateway", "message": message, **said}}).encode()
