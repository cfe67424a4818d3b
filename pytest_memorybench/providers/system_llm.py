"""A chat model for a system that writes its own requests. They count against the run's limits, and are never cached."""

import json
from collections.abc import Mapping
from typing import Any

from pytest_memorybench.core.errors import MemorybenchError, Unavailable, UsageError
from pytest_memorybench.models import calls, server, tokens
from pytest_memorybench.models.openai_chat import require_whole_prompt, usage_of
from pytest_memorybench.models.spec import REMOTE_KINDS, Spec, parse_chat, require_key

_MOST_OUTPUT = 16384


def check_llm(needed_by: str, llm: str) -> Spec:
    spec = parse_chat(llm)
    if spec.kind not in REMOTE_KINDS:
        raise UsageError(f"{needed_by} needs an llm of the form openai:<model> or openai-compat:<model>@<base url>.")
    calls.require_price(spec, writes=True)
    try:
        require_key(spec)
    except UsageError as lacking:
        raise Unavailable(f"{needed_by}: {lacking}") from None
    return spec


class SystemLlm:
    def __init__(self, needed_by: str, llm: str) -> None:
        self._spec = check_llm(needed_by, llm)
        self.name = self._spec.name
        self._failure: MemorybenchError | None = None

    def complete(self, request: Mapping[str, Any]) -> dict[str, Any]:
        """The message that answers a request in OpenAI's format."""
        # A system that retries for itself must not start again what has already been given up.
        self.raise_failure()
        body = {**request, "model": self._spec.model}
        most_output = body.pop("max_tokens", None) or _MOST_OUTPUT
        body["max_completion_tokens" if self._spec.kind == "openai" else "max_tokens"] = most_output
        most = calls.Usage(tokens.at_most(json.dumps(body, ensure_ascii=False)), most_output)
        try:
            return calls.call(self._spec, most, lambda: self._request(body))
        except MemorybenchError as error:
            self._failure = error
            raise

    def raise_failure(self) -> None:
        """Raise the first failure. A system that swallows it would score as if it had chosen to store nothing."""
        if self._failure:
            raise self._failure

    def _request(self, body: Mapping[str, Any]) -> tuple[dict[str, Any], calls.Usage]:
        assert self._spec.endpoint is not None
        reply = server.post(self._spec.endpoint, "chat", body)
        usage = usage_of(reply)
        said = (message.get("content") for message in body["messages"])
        require_whole_prompt("\n\n".join(text for text in said if isinstance(text, str)), usage)
        try:
            choice = reply["choices"][0]
            message = dict(choice["message"])
        except (LookupError, TypeError, ValueError):
            raise calls.Failed("the reply holds no message.", billed=usage) from None
        if choice.get("finish_reason") == "length":
            raise calls.Failed("the reply was cut off at its limit of tokens.", billed=usage)
        return message, usage
