"""A model on loopback that follows its instructions with the tools that it is given, and knows only its prompt."""

import json
import re
import zlib

from tests.fake_openai import FakeOpenAI, Fault
from tests.recordings.model import _chat, _message, _response

_FACT = re.compile(r"\bIn room\d+ I keep \w+ inside box\d+ these days\.")


class Scripted(FakeOpenAI):
    """It understands the sentences of `tiny_locomo`, and repeats others. In chat completions it summarises."""

    def __init__(self):
        super().__init__()
        # Anthropic's threads: by the id of a reply, the whole request behind it.
        self._threads = {}

    def respond(self, request):
        self.requests.append(request)
        body, number = request.body, len(self.requests)
        if request.is_chat:
            return Fault(), _chat(body, _summary(request.prompt), None, number)[0]
        if "input" in body:
            return Fault(), _response(body, *_with_notes(body), number)[0]
        if previous := body.get("thread", {}).get("previous_message_id"):
            body = {**self._threads[previous], "messages": self._threads[previous]["messages"] + body["messages"]}
        self._threads[f"msg_{number}"] = body
        return Fault(), _message(body, *_with_files(body), number)[0]


def _summary(prompt):
    limit = int(re.search(r"at most (\d+) words", prompt)[1])
    return " ".join(" ".join(_FACT.findall(prompt)).split()[:limit])


def _answer(question, results):
    if not (box := re.search(r"box\d+", question)):
        return " ".join(results) or "I do not know.", None
    found = re.search(rf"keep (\w+) inside {box[0]}\b", " ".join(results))
    return (found[1] if found else "I do not know."), None


def _with_notes(body):
    """The next text, or a tool's arguments and its name."""
    message, tools = body["input"][0]["content"], [tool["name"] for tool in body["tools"]]
    results = [item["output"] for item in body["input"] if item.get("type") == "function_call_output"]
    if not message.endswith("?"):
        unsaved = (_FACT.findall(message) or [message])[len(results) :]
        if unsaved and "save_note" in tools and "Save each" in body["instructions"]:
            return json.dumps({"text": unsaved[0]}), "save_note"
        return "Noted.", None
    if not results and "search_notes" in tools and "Search your" in body["instructions"]:
        return json.dumps({"query": message}), "search_notes"
    return _answer(message, results)


def _with_files(body):
    first, *later = (each["content"] for each in body["messages"])
    first = first if isinstance(first, str) else first[0]["text"]
    results = [block["content"] for blocks in later for block in blocks if block["type"] == "tool_result"]
    has_memory = any(tool["name"] == "memory" for tool in body.get("tools", ()))
    if not first.endswith("?"):
        if not results and has_memory and "Save each" in body["system"]:
            path, text = f"/memories/{zlib.crc32(first.encode())}.md", "\n".join(_FACT.findall(first) or [first])
            return json.dumps({"command": "create", "path": path, "file_text": text}), "memory"
        return "Noted.", None
    unread = ["/memories", *re.findall(r"/memories/\S+", "".join(results[:1]))][len(results) :]
    if unread and has_memory and "Search your" in body["system"]:
        return json.dumps({"command": "view", "path": unread[0]}), "memory"
    return _answer(first, results)
