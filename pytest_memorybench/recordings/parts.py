"""The requests and replies of OpenAI's and Anthropic's APIs in one form: a list of parts. Any JSON may be given."""

import base64
import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from pytest_memorybench.core.types import ToolCall
from pytest_memorybench.recordings import wire

# A "summary" replaces the messages before it. A "reference" names what only the server can read.
Kind = Literal["system", "user", "assistant", "call", "result", "summary", "reference"]

_ROLES: dict[str, Kind] = {
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
    "tool": "result",
    "function": "result",
}
# The fields of a message or block that hold what the model reads. Others are ids, settings, pictures and signatures.
_TEXT_FIELDS = ("title", "context", "text", "snippet", "content", "source", "refusal", "stdout", "stderr", "logs")
_RESULT_FIELDS = ("output", "outputs", "results")
_UNREAD = re.compile(r"reasoning|thinking|image|audio|tool_search|list_tools|tool_listing|additional_tools")
_TEXT_FILE = re.compile(r"data:(?:text/[\w.+-]+|application/json)[^,]*;base64,(.*)", re.DOTALL)


class Part(NamedTuple):
    """One text of a prompt or a reply, or one tool call."""

    kind: Kind
    text: str = ""
    call: ToolCall | None = None
    # The id of a call, which its result repeats.
    call_id: str = ""


def as_dict(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def instructions_in(body: dict[str, Any]) -> list[Part]:
    """What a request shows beside its messages."""
    variables = list(as_dict(as_dict(body.get("prompt")).get("variables")).values())
    return list(parts_in([body.get("system"), body.get("instructions"), variables], "system"))


def output_of(reply: wire.Reply) -> list[Any]:
    """The message, items or blocks that the model gave, streamed or not."""
    if isinstance(reply, dict):
        first = [as_dict(choice).get("message") for choice in as_list(reply.get("choices"))[:1]]
        return first or as_list(reply.get("output")) or as_list(reply.get("content"))
    events = list(map(as_dict, reply))
    whole = [output for event in events if (output := as_list(as_dict(event.get("response")).get("output")))]
    items = [event.get("item") for event in events if event.get("type") == "response.output_item.done"]
    return whole[-1] if whole else items or _streamed_blocks(events)


def parts_in(value: object, kind: Kind = "user", call_id: str = "") -> Iterator[Part]:
    """The parts of a text, a message, an item or a block, or of a list of these."""
    if isinstance(value, str) and value.strip():
        yield Part(kind, value, call_id=call_id)
    for each in as_list(value):
        yield from parts_in(each, kind, call_id)
    if isinstance(value, dict):
        yield from _parts_of_block(value, _ROLES.get(str(value.get("role")), kind), call_id)


def _parts_of_block(block: dict[str, Any], kind: Kind, call_id: str) -> Iterator[Part]:
    form = str(block.get("type") or "")
    call_id = str(block.get("call_id") or block.get("tool_call_id") or block.get("tool_use_id") or call_id)
    if _UNREAD.search(form):
        return
    if form == "compaction" and "content" in block:
        yield from parts_in(block["content"], "summary")
    elif form == "compaction":
        yield Part("reference", str(block.get("encrypted_content")))
    elif form == "item_reference" or block.keys() == {"id"}:
        yield Part("reference", str(block.get("id")))
    elif form.endswith(("_call", "tool_use")):
        call_id = call_id or str(block.get("id") or "")
        yield _call({"name": form.removesuffix("_call"), **block}, call_id)
        yield from parts_in([block.get(name) for name in _RESULT_FIELDS], "result", call_id)
    else:
        kind = "result" if form.endswith(("_call_output", "tool_result")) else kind
        if kind == "result" and not (form or "role" in block or block.keys() & _TEXT_FIELDS):
            # Some servers take a tool's result as an object.
            yield Part(kind, json.dumps(block), call_id=call_id)
            return
        yield from parts_in([block.get(name) for name in (*_TEXT_FIELDS, *_RESULT_FIELDS)], kind, call_id)
        yield from parts_in(_file_text(block), kind, call_id)
        for call in map(as_dict, as_list(block.get("tool_calls"))):
            yield _call(as_dict(call.get("function") or call.get("custom")), str(call.get("id") or ""))
        if older := as_dict(block.get("function_call")):
            yield _call(older, "")


def _call(block: dict[str, Any], call_id: str) -> Part:
    """Arguments that are not a JSON object, such as a custom tool's, get the name `input`."""
    given = next((block[name] for name in ("arguments", "input", "action", "operation") if block.get(name)), None)
    if isinstance(given, str):
        with contextlib.suppress(ValueError, RecursionError):
            parsed = json.loads(given, strict=False)
            given = parsed if isinstance(parsed, dict) else given
    if given is None:
        given = {name: block[name] for name in ("queries", "code") if name in block}
    arguments = given if isinstance(given, dict) else {"input": given}
    return Part("call", call=ToolCall(str(block.get("name") or ""), arguments), call_id=call_id)


def _file_text(block: dict[str, Any]) -> object:
    """The content of an attached text file. A PDF is not read."""
    if block.get("type") == "text":
        return block.get("data")
    found = _TEXT_FILE.match(str((as_dict(block.get("file")) or block).get("file_data")))
    with contextlib.suppress(ValueError):
        return found and base64.b64decode(found[1]).decode("utf-8", "replace")
    return None


def _streamed_blocks(events: list[dict[str, Any]]) -> list[Any]:
    blocks: dict[str, dict[str, Any]] = {}
    for event in events:
        place, delta = str(event.get("index")), as_dict(event.get("delta"))
        if event.get("type") == "content_block_start":
            blocks[place] = dict(as_dict(event.get("content_block")))
        for name, field in (("text", "text"), ("partial_json", "arguments"), ("content", "content")):
            if place in blocks and isinstance(delta.get(name), str):
                blocks[place][field] = f"{blocks[place].get(field) or ''}{delta[name]}"
    return list(blocks.values())
