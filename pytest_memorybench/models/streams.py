"""Replies as server-sent events. They are read whole, and their deltas are joined, so that no word is split."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from pytest_memorybench.models import server
from pytest_memorybench.models.calls import SERVER_FAULT, Failed, TokenUsage
from pytest_memorybench.models.spec import Endpoint
from pytest_memorybench.support.retries import TransientError

Event = dict[str, Any]

# A delta repeats these; it does not continue them.
_WHOLE = ("role", "id", "type", "name", "format", "index", "finish_reason", "native_finish_reason")
_LAST_EVENTS = ("response.completed", "response.incomplete", "message_stop")


def post(endpoint: Endpoint, path: str, body: Mapping[str, Any], **options: Any) -> Any:
    """Like `server.post`, for a request that may ask for a stream.

    A chat completion comes back in one piece, and another API's stream as a list of events.
    """
    content = server.send(endpoint, path, body, **options)
    if not body.get("stream") or content.lstrip().startswith(b"{"):
        return server.decoded(content, endpoint)
    events = events_in(content, endpoint)
    if path == "/chat/completions":
        return completion_of(events)
    if not any(event.get("type") in _LAST_EVENTS for event in events):
        raise TransientError(Failed("the reply's stream ended before the reply did", billed=TokenUsage()), SERVER_FAULT)
    return join_deltas(events)


def events_in(content: bytes, endpoint: Endpoint) -> list[Event]:
    blocks = (block.splitlines() for block in re.split(rb"\r?\n\r?\n", content))
    data = (b"\n".join(line[5:].strip() for line in lines if line.startswith(b"data:")) for lines in blocks)
    return [server.decoded(each, endpoint) for each in data if each and each != b"[DONE]"]


def render(events: Iterable[Event], named: bool) -> bytes:
    """Chat completions have unnamed events and end with a mark. The other APIs name each event by its type."""
    if named:
        return "".join(f"event: {event.get('type')}\ndata: {json.dumps(event)}\n\n" for event in events).encode()
    return "".join([*(f"data: {json.dumps(event)}\n\n" for event in events), "data: [DONE]\n\n"]).encode()


def completion_of(chunks: list[Event]) -> dict[str, Any]:
    """A streamed chat completion, as it would have come in one piece."""
    head = {name: value for chunk in chunks for name, value in chunk.items() if value and name != "obfuscation"}
    choices: list[Event] = []
    for chunk in chunks:
        _extend(choices, [{"index": 0, **choice} for choice in chunk.get("choices") or ()])
    for choice in choices:
        choice["message"] = {"role": "assistant", "content": None, **choice.pop("delta", {})}
    return {**head, "object": "chat.completion", "choices": choices}


def chunks_of(completion: dict[str, Any], with_usage: bool) -> list[Event]:
    """For each choice, a chunk with its content and one that ends it."""
    head = {**completion, "object": "chat.completion.chunk"}
    usage = head.pop("usage", None)
    chunks = []
    for place, choice in enumerate(completion["choices"]):
        delta = dict(choice["message"])
        if delta.get("tool_calls"):
            delta["tool_calls"] = [{**call, "index": number} for number, call in enumerate(delta["tool_calls"])]
        first = {"index": place, "delta": delta, "logprobs": choice.get("logprobs"), "finish_reason": None}
        last: Event = {"index": place, "delta": {}, "finish_reason": choice.get("finish_reason") or "stop"}
        chunks += [{**head, "choices": [first]}, {**head, "choices": [last]}]
    return [*chunks, {**head, "choices": [], "usage": usage}] if with_usage and usage else chunks


def join_deltas(events: list[Event]) -> list[Event]:
    """The events of OpenAI's responses or of Anthropic's messages, with one delta for each piece of content."""
    joined: list[Event] = []
    firsts: dict[str, Event] = {}
    for event in events:
        delta = event.get("delta")
        if isinstance(delta, str):
            place = [value for name, value in event.items() if name.endswith(("_index", "type"))]
            holder, fields = event, ["delta", "logprobs"]
        elif isinstance(delta, dict) and delta.get("type") in ("text_delta", "input_json_delta", "thinking_delta"):
            place, holder, fields = [event.get("index"), delta["type"]], delta, ["text", "partial_json", "thinking"]
        else:
            joined += [event] if event.get("type") != "ping" else []
            continue
        first = firsts.setdefault(json.dumps(place), holder)
        if first is holder:
            joined.append(event)
        else:
            _merge(first, {name: holder[name] for name in fields if name in holder})
    for number, event in enumerate(joined):
        if "sequence_number" in event:
            event["sequence_number"] = number
    return joined


def _merge(whole: Event, delta: Event) -> None:
    for name, more in delta.items():
        held = whole.get(name)
        if isinstance(more, list):
            whole[name] = _extend(held if isinstance(held, list) else [], more)
        elif not held:
            whole[name] = held if more is None else more
        elif isinstance(held, dict) and isinstance(more, dict):
            _merge(held, more)
        elif isinstance(held, str) and isinstance(more, str) and name not in _WHOLE:
            whole[name] = held + more


def _extend(items: list[Any], more: list[Any]) -> list[Any]:
    for item in more:
        earlier = reversed(items) if isinstance(item, dict) and "index" in item else ()
        if same := next((held for held in earlier if _continues(item, held)), None):
            _merge(same, item)
        else:
            items.append(item)
    return items


def _continues(item: Any, held: Any) -> bool:
    if item["index"] != held.get("index"):
        return False
    # Some servers give every tool call the index 0.
    return not item.get("id") or item["id"] == (held.get("id") or item["id"])
