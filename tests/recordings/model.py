"""A model behind OpenAI's and Anthropic's APIs, on loopback. Its streams come three characters at a time."""

import itertools
import json

from tests.fake_openai import FakeOpenAI, Fault

READ, WRITTEN = 11, 7
OPENAI_KEY, ANTHROPIC_KEY = "sk-real-0123456789", "sk-ant-real-9876543210"


def last_text(body):
    """The text of a request's last message, in any of the three APIs."""
    said = body.get("messages") or body["input"]
    content = said if isinstance(said, str) else said[-1]["content"]
    return content if isinstance(content, str) else " ".join(part["text"] for part in content)


class Model(FakeOpenAI):
    """It repeats the last message and numbers each reply, so no two are alike. Given tools, it calls the first."""

    def __init__(self):
        numbers = itertools.count(1)
        super().__init__(lambda request: f"{last_text(request.body)} (draw {next(numbers)})")
        # Whether a stream ends before its last events.
        self.breaks_streams = False

    def respond(self, request):
        route = request.path.partition("?")[0].rpartition("/")[2]
        if route == "embeddings" or self._faults:
            return super().respond(request)
        self.requests.append(request)
        text = self.reply(request)
        if isinstance(text, Fault):
            return text, text.body or self._completion(request, text)
        tool = next(iter(request.body.get("tools", ())), None)
        name = tool and tool.get("function", tool)["name"]
        make = {"completions": _chat, "responses": _response, "messages": _message}[route]
        whole, events = make(request.body, json.dumps({"note": text}) if tool else text, name, len(self.requests))
        if not request.body.get("stream"):
            return Fault(), whole
        lines = [f"event: {e.get('type')}\n" * ("type" in e) + f"data: {json.dumps(e)}\n\n" for e in events]
        lines += ["data: [DONE]\n\n"] * (route == "completions")
        stream = "".join(lines[:3] if self.breaks_streams else lines)
        return Fault(headers={"Content-Type": "text/event-stream", "Retry-After": 0}), stream.encode()


def _pieces(text):
    return [text[start : start + 3] for start in range(0, len(text), 3)]


def _chat(body, text, tool, number):
    head = {"id": f"chatcmpl-{number}", "created": 1, "model": body["model"]}
    read = len(json.dumps(body["messages"])) // 2 if len(str(body)) > 1000 else READ
    usage = {"prompt_tokens": read, "completion_tokens": WRITTEN, "total_tokens": read + WRITTEN}
    message, reason = {"role": "assistant", "content": text}, "stop"
    deltas = [{"role": "assistant", "content": ""}, *({"content": piece} for piece in _pieces(text))]
    if tool:
        call = {"id": f"call_{number}", "type": "function", "function": {"name": tool, "arguments": text}}
        message, reason = {"role": "assistant", "content": None, "tool_calls": [call]}, "tool_calls"
        opening = {**call, "index": 0, "function": {"name": tool, "arguments": ""}}
        calls = [opening, *({"index": 0, "function": {"arguments": piece}} for piece in _pieces(text))]
        deltas = [{"role": "assistant", "content": None}, *({"tool_calls": [call]} for call in calls)]
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    chunk = {**head, "object": "chat.completion.chunk"}
    events = [{**chunk, "choices": [c]} for c in (*choices, {"index": 0, "delta": {}, "finish_reason": reason})]
    if body.get("stream_options", {}).get("include_usage"):
        events.append({**chunk, "choices": [], "usage": usage})
    choice = {"index": 0, "message": message, "finish_reason": reason}
    return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}, events


def _response(body, text, tool, number):
    place = {"item_id": f"item_{number}", "output_index": 0}
    item = {"id": place["item_id"], "status": "completed"}
    if tool:
        item |= {"type": "function_call", "call_id": f"call_{number}", "name": tool, "arguments": text}
        empty, kind = {**item, "arguments": ""}, "response.function_call_arguments"
        inner = [{"type": f"{kind}.delta", **place, "delta": piece} for piece in _pieces(text)]
        inner.append({"type": f"{kind}.done", **place, "name": tool, "arguments": text})
    else:
        part, place = {"type": "output_text", "text": text, "annotations": []}, {**place, "content_index": 0}
        item |= {"type": "message", "role": "assistant", "content": [part]}
        empty, kind = {**item, "content": []}, "response.output_text"
        inner = [
            {"type": "response.content_part.added", **place, "part": {**part, "text": ""}},
            *({"type": f"{kind}.delta", **place, "delta": piece, "logprobs": []} for piece in _pieces(text)),
            {"type": f"{kind}.done", **place, "text": text, "logprobs": []},
            {"type": "response.content_part.done", **place, "part": part},
        ]
    whole = {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 1,
        "model": body["model"],
        "error": None,
        "instructions": body.get("instructions"),
        "tools": body.get("tools", []),
        "tool_choice": "auto",
        "parallel_tool_calls": True,
        "status": "completed",
        "output": [item],
        "usage": {"input_tokens": READ, "output_tokens": WRITTEN, "total_tokens": READ + WRITTEN},
    }
    events = [
        {"type": "response.created", "response": {**whole, "status": "in_progress", "output": [], "usage": None}},
        {"type": "response.output_item.added", "output_index": 0, "item": empty},
        *inner,
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ]
    return whole, [{**event, "sequence_number": n} for n, event in enumerate(events)]


def _message(body, text, tool, number):
    block, empty = {"type": "text", "text": text}, {"type": "text", "text": ""}
    deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(text)]
    if tool:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": tool, "input": json.loads(text)}
        empty, deltas = {**block, "input": {}}, [{"type": "input_json_delta", "partial_json": p} for p in _pieces(text)]
    ending = {"stop_reason": "tool_use" if tool else "end_turn", "stop_sequence": None}
    head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": body["model"]}
    usage = {"input_tokens": READ - 4, "cache_read_input_tokens": 4, "output_tokens": WRITTEN}
    events = [
        {"type": "message_start", "message": {**head, "content": [], "usage": {**usage, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": empty},
        {"type": "ping"},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": WRITTEN}},
        {"type": "message_stop"},
    ]
    return {**head, "content": [block], **ending, "usage": usage}, events
