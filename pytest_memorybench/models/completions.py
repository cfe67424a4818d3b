"""Reading OpenAI's chat format: a request's text, and a reply's text, usage and way of ending."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from pytest_memorybench.models.calls import Usage, as_count

Ending = Literal["finished", "cut off", "withheld", "unknown"]

_ENDINGS: dict[str, Ending] = {
    **dict.fromkeys(("stop", "end_turn", "stop_sequence", "eos", "eos_token", "complete"), "finished"),
    **dict.fromkeys(("tool_calls", "tool_use", "function_call"), "finished"),
    **dict.fromkeys(("length", "max_tokens", "model_length", "model_context_window_exceeded"), "cut off"),
    **dict.fromkeys(("content_filter", "refusal", "safety", "sensitive", "recitation"), "withheld"),
}


@dataclass(frozen=True)
class Completion:
    # The server's whole reply.
    data: dict[str, Any]
    seconds: float = 0.0

    @property
    def _choice(self) -> Mapping[str, Any]:
        choices = self.data.get("choices")
        return _table(choices[0] if isinstance(choices, list) and choices else None)

    @property
    def message(self) -> Mapping[str, Any]:
        return _table(self._choice.get("message"))

    @property
    def text(self) -> str:
        return _text(self.message.get("content"))

    @property
    def finish_reason(self) -> object:
        return self._choice.get("finish_reason")

    @property
    def ending(self) -> Ending:
        return ending(self.finish_reason) if self.message and not self._choice.get("error") else "unknown"

    @property
    def calls_a_tool(self) -> bool:
        return bool(self.message.get("tool_calls")) or str(self.finish_reason).lower().startswith(("tool", "function"))

    @property
    def usage(self) -> Usage:
        return usage_of(self.data)

    @property
    def cached_tokens(self) -> int:
        """The start of the prompt that the server had kept. Servers differ in whether `prompt_tokens` includes it."""
        usage = _table(self.data.get("usage"))
        anthropic = sum(as_count(usage.get(f"cache_{kind}_input_tokens")) or 0 for kind in ("read", "creation"))
        others = (
            _table(usage.get("prompt_tokens_details")).get("cached_tokens"),
            usage.get("prompt_cache_hit_tokens"),
            _table(self.data.get("timings")).get("cache_n"),
        )
        return max(anthropic, *(as_count(each) or 0 for each in others))


def ending(reason: object) -> Ending:
    return _ENDINGS.get(str(reason).lower(), "unknown")


def usage_of(data: Mapping[str, Any]) -> Usage:
    usage = _table(data.get("usage"))
    # No prompt is empty: a server that counts 0 does not count.
    if not as_count(usage.get("prompt_tokens")):
        return Usage()
    read, written = usage["prompt_tokens"], as_count(usage.get("completion_tokens"))
    # Some servers count thinking, which is billed as output, only in the total.
    return Usage(read, None if written is None else max(written, (as_count(usage.get("total_tokens")) or 0) - read))


def prompt_text(body: Mapping[str, Any]) -> str:
    return "\n\n".join(_text(_table(message).get("content")) for message in body["messages"])


def _text(content: object) -> str:
    if isinstance(content, list):
        return "".join(_text(part.get("text")) for part in map(_table, content) if part.get("type") == "text")
    return content if isinstance(content, str) else ""


def _table(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}
