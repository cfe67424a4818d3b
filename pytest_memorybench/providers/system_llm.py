"""A chat model for a system that writes its own requests. They count against the run's limits, and are never cached."""

from collections.abc import Mapping
from typing import Any

from pytest_memorybench.core.errors import Unavailable
from pytest_memorybench.models.openai_client import OpenAIClient, client_for
from pytest_memorybench.models.runtime import Runtime
from pytest_memorybench.models.spec import REMOTE_KINDS, parse_chat
from pytest_memorybench.models.thinking import without_thinking
from pytest_memorybench.support.errors import MemorybenchError, UsageError


def check_llm(needed_by: str, llm: str, runtime: Runtime) -> OpenAIClient:
    spec = parse_chat(llm)
    if spec.kind not in REMOTE_KINDS:
        raise UsageError(f"{needed_by} needs an llm of the form openai:<model> or openai-compat:<model>@<base url>.")
    client = client_for(spec, runtime)
    client.meter.require_price(writes=True)
    try:
        client.meter.require_key()
    except UsageError as lacking:
        raise Unavailable(f"{needed_by}: {lacking}") from None
    return client


class SystemLlm:
    def __init__(self, needed_by: str, llm: str, runtime: Runtime) -> None:
        self._client = check_llm(needed_by, llm, runtime)
        self.name = self._client.name
        self._failure: MemorybenchError | None = None

    def complete(self, request: Mapping[str, Any]) -> dict[str, Any]:
        """The message that answers a request in OpenAI's format."""
        # A system that retries for itself must not start again what has already been given up.
        self.raise_failure()
        try:
            message = dict(self._client.chat(request)["choices"][0]["message"])
        except MemorybenchError as error:
            self._failure = error
            raise
        content = message.get("content")
        return {**message, "content": without_thinking(content)} if isinstance(content, str) else message

    def raise_failure(self) -> None:
        """Raise the first failure. A system that swallows it would score as if it had chosen to store nothing."""
        if self._failure:
            raise self._failure
