"""What mem0 is given in place of its own model clients, so that its calls are counted and limited like all others."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from pytest_memorybench.core.errors import ProviderError
from pytest_memorybench.models import calls, tokens
from pytest_memorybench.models.base import Embedder
from pytest_memorybench.models.completions import Completion
from pytest_memorybench.models.openai_client import OpenAIClient
from pytest_memorybench.models.runtime import Estimated
from pytest_memorybench.models.thinking import without_thinking
from pytest_memorybench.providers.mem0.supervision import Supervisor

_TRIES = 3
_FORM = '{"memory": [{"text": ...}]}'
# For an estimate: a turn yields a few one-line facts.
_LIKELY_REPLY_TOKENS = 150


def vectors(embedder: Embedder, texts: Sequence[str]) -> Any:
    """In an estimate, a server's vectors are priced and made up, so that mem0 goes on to its next call."""
    try:
        return embedder.embed(texts).tolist()
    except Estimated:
        return [[1.0]] * len(texts)


def embedding_model(embedder: Embedder, supervisor: Supervisor) -> SimpleNamespace:
    @supervisor.watched
    def embed_batch(texts: Sequence[str], memory_action: str | None = None) -> Any:
        return vectors(embedder, texts)

    return SimpleNamespace(embed_batch=embed_batch, embed=lambda text, memory_action=None: embed_batch([text])[0])


def keyword_encoder(encoder: Any, supervisor: Supervisor) -> SimpleNamespace:
    return SimpleNamespace(embed=supervisor.watched(lambda texts: list(encoder.embed(texts))))


def chat_client(chat: OpenAIClient, supervisor: Supervisor) -> SimpleNamespace:
    """The part of the openai SDK's client that mem0 uses. The prompts and parameters stay mem0's own."""

    @supervisor.watched
    def create(**body: Any) -> SimpleNamespace:
        if chat.meter.runtime.estimate:
            _estimate(chat.meter, body)
        return SimpleNamespace(choices=[SimpleNamespace(message=SimpleNamespace(content=_extract(chat, body)))])

    return SimpleNamespace(chat=SimpleNamespace(completions=SimpleNamespace(create=create)))


def checked(generate: Callable[..., Any], supervisor: Supervisor) -> Callable[..., Any]:
    """For a client of mem0's own, whose unusable reply would lose the turn without a word."""

    @supervisor.watched
    def generate_response(*arguments: Any, **keywords: Any) -> Any:
        reply = generate(*arguments, **keywords)
        if not (isinstance(reply, str) and _holds_facts(reply)):
            raise ProviderError(f"mem0 got no usable reply. It is not of the form {_FORM}: {calls.quoted(str(reply))}")
        return reply

    return generate_response


def _estimate(meter: calls.Meter, body: dict[str, Any]) -> None:
    read = sum(tokens.likely(message["content"]) for message in body["messages"])
    meter.charge_estimate(calls.Usage(read, _LIKELY_REPLY_TOKENS))


def _extract(chat: OpenAIClient, body: dict[str, Any]) -> str:
    """mem0 takes a reply that it cannot read for one without facts, and the turn is lost."""
    *earlier, last = body["messages"]
    for tries in range(1, _TRIES + 1):
        text = without_thinking(Completion(chat.chat(body)).text)
        if _holds_facts(text):
            return text
        # At mem0's low temperature, the same request would get the same reply.
        note = f"(Try {tries + 1}. Your last reply was not JSON of the form {_FORM}.)"
        body = {**body, "messages": [*earlier, {**last, "content": f"{last['content']}\n\n{note}"}]}
    raise ProviderError(
        f"mem0 got no usable reply from {chat.name} in {_TRIES} tries. "
        f"The last is not of the form {_FORM}: {calls.quoted(text)}"
    )


def _holds_facts(reply: str) -> bool:
    """Read as mem0 reads it. An empty list is a proper reply to a turn that says nothing."""
    from mem0.memory.utils import extract_json, remove_code_blocks

    text = remove_code_blocks(reply)
    for candidate in (text, extract_json(text)):
        try:
            data = json.loads(candidate, strict=False)
        except (ValueError, RecursionError):
            continue
        facts = data.get("memory") if isinstance(data, dict) else None
        return isinstance(facts, list) and all(isinstance(f, dict) and isinstance(f.get("text"), str) for f in facts)
    return False
