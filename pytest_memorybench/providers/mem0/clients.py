"""What mem0 is given in place of its own model clients, so that its calls are counted and limited like all others."""

from __future__ import annotations

import json
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from pytest_memorybench.core.errors import ProviderError
from pytest_memorybench.models import calls, runtime, tokens
from pytest_memorybench.models.base import Embedder
from pytest_memorybench.models.openai_chat import OpenAIChat
from pytest_memorybench.models.spec import Spec
from pytest_memorybench.providers.mem0.supervision import Supervisor

_TRIES = 3
# For an estimate: a turn yields a few one-line facts.
_LIKELY_REPLY_TOKENS = 150


def embedding_model(embedder: Embedder, supervisor: Supervisor) -> SimpleNamespace:
    @supervisor.watched
    def embed_batch(texts: Sequence[str], memory_action: str | None = None) -> Any:
        return embedder.embed(texts).tolist()

    return SimpleNamespace(embed_batch=embed_batch, embed=lambda text, memory_action=None: embed_batch([text])[0])


def keyword_encoder(encoder: Any, supervisor: Supervisor) -> SimpleNamespace:
    return SimpleNamespace(embed=supervisor.watched(lambda texts: list(encoder.embed(texts))))


def chat_client(chat: OpenAIChat, supervisor: Supervisor) -> SimpleNamespace:
    """The part of the openai SDK's client that mem0 uses. The prompts and parameters stay mem0's own."""

    @supervisor.watched
    def create(**body: Any) -> SimpleNamespace:
        if runtime.current().estimate:
            _estimate(chat.spec, body)
        return SimpleNamespace(choices=[SimpleNamespace(message=SimpleNamespace(content=_extract(chat, body)))])

    return SimpleNamespace(chat=SimpleNamespace(completions=SimpleNamespace(create=create)))


def _estimate(spec: Spec, body: dict[str, Any]) -> None:
    read = sum(tokens.likely(message["content"]) for message in body["messages"])
    calls.charge_estimate(spec, calls.Usage(read, _LIKELY_REPLY_TOKENS))


def _extract(chat: OpenAIChat, body: dict[str, Any]) -> str:
    """mem0 takes a reply that it cannot read for one without facts, and the turn is lost."""
    for _ in range(_TRIES):
        draft = chat.send(body)
        if not draft.cut_off and _holds_facts(draft.text):
            return draft.text
    fault = "was cut off" if draft.cut_off else 'is not of the form {"memory": [{"text": ...}]}'
    raise ProviderError(
        f"mem0 got no usable reply from {chat.spec.name} in {_TRIES} tries. "
        f"The last {fault}: {calls.quoted(draft.text)}"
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
