"""Reading OpenAI's chat format: a request's text, and a reply's text, usage and way of ending."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from pytest_memorybench.models.calls import TokenUsage, as_count, usage_in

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
    def usage(self) -> TokenUsage:
        return usage_of(self.data)

    @property
    def cached_tokens(self) -> int:
        """The start of the prompt that the server had kept. Servers differ in whether `prompt_tokens` includes it."""
        usage, by_llama_cpp = usage_in(_table(self.data.get("usage"))), _table(self.data.get("timings")).get("cache_n")
        return max(usage.cached_tokens + usage.cache_write_tokens, as_count(by_llama_cpp) or 0)


def ending(reason: object) -> Ending:
    return _ENDINGS.get(str(reason).lower(), "unknown")


def usage_of(data: Mapping[str, Any]) -> TokenUsage:
    counts = _table(data.get("usage"))
    # No prompt is empty: a server that counts 0 does not count.
    if not as_count(counts.get("prompt_tokens")):
        return TokenUsage()
    usage = usage_in(counts)
    # Some servers count thinking, which is billed as output, only in the total.
    rest = (as_count(counts.get("total_tokens")) or 0) - counts["prompt_tokens"]
    return usage if usage.output_tokens is None else replace(usage, output_tokens=max(usage.output_tokens, rest))


def prompt_text(body: Mapping[str, Any]) -> str:
    return "\n\n".join(_text(_table(message).get("content")) for message in body["messages"])


def _text(content: object) -> str:
    if isinstance(content, list):
        return "".join(_text(part.get("text")) for part in map(_table, content) if part.get("type") == "text")
    return content if isinstance(content, str) else ""


def _table(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}
