"""`openai:` and `openai-compat:` chat models."""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Mapping
from typing import Any

from pytest_memorybench.models import calls, server, tokens
from pytest_memorybench.models.backend import Backend, Draft, Prompt
from pytest_memorybench.models.calls import Failed, Usage
from pytest_memorybench.models.spec import Spec

_TOO_LONG = re.compile(
    r"context.(length|window|size)|prompt is too long|too many (input )?tokens|input.*too long", re.I
)
_UNSUPPORTED = re.compile(r"support|unrecognized|unknown|unexpected|not (permitted|allowed)|deprecated|extra", re.I)
_OTHER_LIMIT = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_ADAPTATIONS = {
    **{name: f"{other} in place of {name}" for name, other in _OTHER_LIMIT.items()},
    "temperature": "the model's own temperature",
}
# What is reserved for the reply to a request that sets no limit.
_UNLIMITED = 32768


class _Refused(Exception):
    """The server does not know or allow this parameter."""


class OpenAIChat(Backend):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self._refused: set[str] = set()

    def draft(self, prompt: Prompt, max_tokens: int) -> Draft:
        # Other servers may ignore the newer name without a word, and then write without limit.
        limit = "max_completion_tokens" if self.spec.kind == "openai" else "max_tokens"
        return self.send({"model": self.spec.model, "messages": prompt.messages, limit: max_tokens, "temperature": 0})

    def send(self, body: Mapping[str, Any]) -> Draft:
        """Send a request on the run's budget, uncached. It may be one that a memory system wrote."""
        text = "\n\n".join(message["content"] for message in body["messages"])
        most = Usage(tokens.at_most(text), next((body[name] for name in _OTHER_LIMIT if name in body), _UNLIMITED))
        while True:
            # This ends, since a parameter that was refused is not sent again.
            with contextlib.suppress(_Refused):
                return calls.call(self.spec, most, lambda: self._request(body, text))

    def _request(self, wanted: Mapping[str, Any], text: str) -> tuple[Draft, Usage]:
        assert self.spec.endpoint is not None
        refused = self._refused & wanted.keys()
        body = {name: value for name, value in wanted.items() if name not in refused}
        body |= {other: wanted[name] for name, other in _OTHER_LIMIT.items() if name in refused}
        started = time.perf_counter()
        try:
            data = server.post(self.spec.endpoint, "chat", body)
        except server.Rejected as rejection:
            raise self._understood(rejection, wanted.keys() - refused) from None
        usage = usage_of(data)
        require_whole_prompt(text, usage, f", or {self._window_advice()}")
        return _draft(data, time.perf_counter() - started), usage

    def _understood(self, rejection: server.Rejected, adaptable: set[str]) -> Exception:
        said = rejection.body[:2000]
        if _TOO_LONG.search(said):
            return Failed(f"{rejection}. The prompt is too long: {self._window_advice()}")
        for name, change in _ADAPTATIONS.items():
            # A limit that is merely too high would be so under its other name too.
            if name in adaptable and name in said and (name == "temperature" or _UNSUPPORTED.search(said)):
                self._refused.add(name)
                self.adapted.add(change)
                return _Refused()
        return rejection

    def _window_advice(self) -> str:
        return f"set context_window under {calls.setting(self.spec)}, so that contexts are cut to fit."


def require_whole_prompt(text: str, usage: Usage, ending: str = ".") -> None:
    """Some servers drop what does not fit, and answer from the rest without a word."""
    if tokens.was_cut(text, usage.input_tokens):
        raise Failed(
            f"the server cut the prompt: it read {usage.input_tokens} tokens of about {tokens.likely(text)}. "
            f"Widen its window (Ollama: OLLAMA_CONTEXT_LENGTH){ending}",
            billed=usage,
        )


def usage_of(data: dict[str, Any]) -> Usage:
    usage = data.get("usage")
    # No prompt is empty: a server that counts 0 does not count.
    if not isinstance(usage, dict) or not calls.count(usage.get("prompt_tokens")):
        return Usage()
    read, written = usage["prompt_tokens"], calls.count(usage.get("completion_tokens"))
    # Some servers count thinking, which is billed as output, only in the total.
    return Usage(read, None if written is None else max(written, (calls.count(usage.get("total_tokens")) or 0) - read))


def _draft(data: dict[str, Any], seconds: float) -> Draft:
    try:
        choice = data["choices"][0]
        content, reason = choice["message"].get("content"), choice.get("finish_reason")
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part.get("type") == "text")
    except (LookupError, TypeError, AttributeError):
        return Draft("")
    whole = isinstance(content, str) and reason not in ("content_filter", "error", "abort", "tool_calls")
    return Draft(content if whole else "", reason in ("length", "max_tokens", "model_length"), seconds)
