"""What the user and the assistant said, in the message layouts of OpenAI, Anthropic, ShareGPT and LangChain."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pytest_memorybench.chat_logs.omissions import Omissions
from pytest_memorybench.datasets.custom.records import clean_text, plain_name
from pytest_memorybench.support.secrets import known_secrets, redact_if_holding

USER, ASSISTANT = "user", "assistant"
# The keys under which a request or a transcript holds its messages.
MESSAGE_LISTS = ("messages", "conversations", "conversation", "chat_messages", "turns", "items")

_SYSTEM, _TOOL, _THINKING = "system messages", "tool calls and results", "reasoning blocks"
_ROLES = {
    **dict.fromkeys(("user", "human", "customer"), USER),
    **dict.fromkeys(("assistant", "ai", "gpt", "chatgpt", "bing", "bard", "model", "bot", "agent"), ASSISTANT),
    **dict.fromkeys(("system", "developer"), _SYSTEM),
    **dict.fromkeys(("tool", "function", "observation", "function_call", "function_response"), _TOOL),
}
_CONTENTS = ("content", "value", "text", "parts", "message")
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal")
# What a traced function usually calls the user's words, the earlier messages, and its reply.
_ASKED = ("input", "question", "query", "message", "user_message", "user_input", "prompt", "text", "content")
_EARLIER = ("chat_history", "history")
_REPLIED = (
    "choices", "generations", "messages", "message", "delta", "body", "output", "outputs", "answer", "response",
    "reply", "result", "completion", "content", "output_text", "text",
)  # fmt: skip
_MAX_DEPTH = 16


class LogMessage(NamedTuple):
    role: str
    text: str


def decoded(value: Any) -> Any:
    """The value that a text holds as JSON, as exports store inputs and outputs; else the value itself."""
    for _ in range(2):
        if isinstance(value, str) and value.startswith(("{", "[", '"')):
            try:
                value = json.loads(value)
            except (ValueError, RecursionError):
                break
    return value


def is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    return _role_name(value) is not None and any(key in value for key in _CONTENTS)


class MessageReader:
    def __init__(self, omissions: Omissions) -> None:
        self._omissions = omissions
        self._secrets = known_secrets()

    def exchange(self, request: Any, response: Any) -> list[LogMessage]:
        asked, replied = self.asked(decoded(request)), self._replied(decoded(response))
        # A graph returns its whole state, the request's messages included.
        if any(message.role == USER for message in replied) and (not asked or asked[-1] in replied):
            return replied
        return asked + replied

    def asked(self, value: Any, depth: int = 0) -> list[LogMessage]:
        if isinstance(value, str):
            return self._said(USER, value)
        if depth > _MAX_DEPTH:
            return []
        if isinstance(value, list):
            if len(value) == 2 and isinstance(value[0], str) and value[0] in _ROLES:
                return self._message({"role": value[0], "content": value[1]})
            if _are_parts(value):
                return self._said(USER, self._text(value))
            return [message for item in value for message in self.asked(item, depth + 1)]
        if not isinstance(value, dict):
            return []
        if (messages := self._item(value)) is not None:
            return messages
        self._omissions.add(_SYSTEM, bool(value.get("system") or value.get("instructions")))
        if "kwargs" in value and "args" in value:
            return self._arguments(value, depth)
        listed = next((found for key in MESSAGE_LISTS if isinstance(found := decoded(value.get(key)), list)), None)
        words = next((value[key] for key in ("messages", *_ASKED) if value.get(key)), None)
        earlier: list[Any] = next((value[key] for key in _EARLIER if isinstance(value.get(key), list)), [])
        said = self.asked(listed or words, depth + 1)
        return said and self.asked([item for item in earlier if not isinstance(item, str)], depth + 1) + said

    def _arguments(self, call: Mapping[str, Any], depth: int) -> list[LogMessage]:
        """A traced function's. Of several unnamed texts, any could be the user's, so none is read."""
        unnamed = [item for item in _items(call["args"]) if isinstance(item, (str, list, dict))]
        return self.asked(call["kwargs"], depth + 1) or self.asked(unnamed if len(unnamed) == 1 else [], depth + 1)

    def _replied(self, value: Any, depth: int = 0) -> list[LogMessage]:
        if isinstance(value, str):
            return self._said(ASSISTANT, value)
        if depth > _MAX_DEPTH or not value:
            return []
        if isinstance(value, list):
            if len(value) == 2 and isinstance(value[0], str) and value[0] in _ROLES:
                return self.asked(value)
            if _are_parts(value):
                return self._said(ASSISTANT, self._text(value))
            if streamed := "".join(_deltas(value)):
                return self._said(ASSISTANT, streamed)
            return [message for item in value for message in self._replied(item, depth + 1)]
        if not isinstance(value, dict) or value.get("error"):
            return []
        if (messages := self._item(value)) is not None:
            return messages
        key = next((key for key in _REPLIED if value.get(key)), None)
        inner = value[key] if key else None
        # Of several alternatives, a product shows the first.
        while key in ("choices", "generations") and isinstance(inner, list) and inner:
            inner = inner[0]
        return self._replied(inner, depth + 1)

    def _item(self, value: Mapping[str, Any]) -> list[LogMessage] | None:
        """None unless it is a message, or another item of a conversation."""
        kind = str(value.get("type"))
        if "lc" in value and isinstance(value.get("kwargs"), dict) and _items(value.get("id")):
            name = str(value["id"][-1]).removesuffix("Chunk").removesuffix("Message")
            return self._message({"role": name, **value["kwargs"]})
        if kind in _ROLES and isinstance(value.get("data"), dict):
            return self._message({"role": kind, **value["data"]})
        if is_message(value.get("message")) and is_message(value):
            return self._message(value["message"])
        if is_message(value) or isinstance(value.get("role"), str):
            return self._message(value)
        if kind == "reasoning" or kind.endswith(("_call", "_call_output")):
            self._omissions.add(_left_out_as(kind))
            return []
        return None

    def _message(self, message: Mapping[str, Any]) -> list[LogMessage]:
        name = _role_name(message) or ""
        role = _ROLES.get(name) or _ROLES.get(plain_name(name).lower())
        if role not in (USER, ASSISTANT):
            self._omissions.add(role or "messages with an unknown role", where=None if role else repr(name[:40]))
            return []
        self._omissions.add(_TOOL, len(_items(message.get("tool_calls"))) + bool(message.get("function_call")))
        audio = message.get("audio")
        contents = [message.get(key) for key in (*_CONTENTS, "refusal")]
        contents.append(audio.get("transcript") if isinstance(audio, dict) else None)
        return self._said(role, self._text(next((content for content in contents if content), "")))

    def _text(self, content: Any) -> str:
        parts = content if isinstance(content, list) else [content]
        return "\n".join(filter(None, map(self._part, parts)))

    def _part(self, part: Any) -> str:
        if not isinstance(part, dict):
            return str(part) if isinstance(part, (str, int, float)) else ""
        kind = str(part.get("type", "text"))
        text = part.get("text", part.get("refusal", part.get("content")))
        text = text.get("value") if isinstance(text, dict) else text
        if kind in _TEXT_PARTS and isinstance(text, str):
            return text
        self._omissions.add(_left_out_as(kind))
        return ""

    def _said(self, role: str, text: str) -> list[LogMessage]:
        text = redact_if_holding(clean_text(text.replace("\ufeff", "")), self._secrets)
        return [LogMessage(role, text)] if text.strip("\u200b \n\t") else []


def _role_name(message: Mapping[str, Any]) -> str | None:
    for key in ("role", "from", "sender"):
        if isinstance(name := message.get(key), str):
            return name
    kind = str(message.get("type")).removesuffix("MessageChunk").lower()
    return kind if kind in ("human", "ai", "user", "assistant", "system", "tool", "function") else None


def _left_out_as(kind: str) -> str:
    if "tool" in kind or "_call" in kind:
        return _TOOL
    return _THINKING if "thinking" in kind or "reasoning" in kind else "images, audio and other parts without text"


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _are_parts(items: Sequence[Any]) -> bool:
    """Whether a list is the content of one message, and not several messages."""
    return any(isinstance(item, dict) and item.get("type") in _TEXT_PARTS and not _role_name(item) for item in items)


def _deltas(events: Sequence[Any]) -> Iterator[str]:
    """The pieces of a streamed reply, from OpenAI's chunks or Anthropic's events."""
    for event in events:
        holder = (_items(event.get("choices")) or [event])[0] if isinstance(event, dict) else None
        delta = holder.get("delta") if isinstance(holder, dict) else None
        if isinstance(delta, dict) and isinstance(piece := delta.get("content", delta.get("text")), str):
            yield piece
