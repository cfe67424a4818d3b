"""Sending a system's request on to its model: adapted, retried, priced and limited like a request of our own."""

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pytest_memorybench.core.errors import ModelError, RunStopped
from pytest_memorybench.models import server, streams, tokens
from pytest_memorybench.models.base import PromptTooLong
from pytest_memorybench.models.calls import Failed, Fatal, Meter, TokenUsage, as_count, quoted
from pytest_memorybench.models.encoders import encoder_for
from pytest_memorybench.models.openai_client import CutOff, OpenAIClient, client_for
from pytest_memorybench.models.runtime import Estimated, Runtime
from pytest_memorybench.models.spec import Endpoint, Spec, endpoint_at
from pytest_memorybench.recordings import wire
from pytest_memorybench.recordings.environment import ANTHROPIC, OPENAI, Vendor
from pytest_memorybench.recordings.refused import Refused
from pytest_memorybench.support import variables
from pytest_memorybench.support.decoding import json_or_raw
from pytest_memorybench.support.retries import retry
from pytest_memorybench.support.secrets import HIDDEN

# What is reserved for the reply to a request that sets no limit, and what an estimate assumes.
_MOST_OUTPUT, _LIKELY_OUTPUT = 32768, 150
_EMBEDDING_FIELDS = ("model", "input", "encoding_format")
_TOO_LONG = {"type": "invalid_request_error", "code": "context_length_exceeded"}
# A shorter key is a placeholder, such as "ollama", and may be a word of the reply.
_SHORTEST_KEY = 8


class NoKey(Exception):
    """The maker would refuse the call, so it is not made. Its text is the variable to set."""


@dataclass(frozen=True)
class Upstream:
    runtime: Runtime
    # The servers that a built-in provider's options name, by route and model. No model stands for any.
    named: Mapping[tuple[str, str], Spec] = field(default_factory=dict)
    # An agent's request that the server takes only once it is adapted would fail in production, and so fails here.
    of_agent: bool = False

    def spec_for(self, request: wire.ModelRequest) -> Spec:
        if named := self._named(request):
            return named
        vendor = _vendor_of(request)
        url = vendor.url.rstrip("/") + ("/v1" if vendor is ANTHROPIC else "")
        key_variable = next(filter(variables.get, vendor.key_variables), vendor.key_variables[0])
        # A server that the user named may need no key, and may know only the older names of some parameters.
        kind = "openai" if url == OPENAI.default_url else "openai-compat"
        if not request.key:
            return Spec(kind, request.model, endpoint_at(url, key_variable))
        key_variable = vendor.key_variables[-1 if request.key.is_bearer else 0]
        return Spec(kind, request.model, replace(endpoint_at(url, key_variable), key=request.key.text))

    def settings_for(self, request: wire.ModelRequest) -> dict[str, Any]:
        """What the model's table in pyproject.toml adds to the request, and so to its key."""
        settings = self._offline(request).terms.reply_settings if request.route == wire.CHAT else ""
        return {"the model's settings": settings} if settings else {}

    def charge_replay(self, request: wire.ModelRequest) -> None:
        if not request.is_free:
            self._offline(request).charge_cached()

    def require_key(self, request: wire.ModelRequest) -> None:
        endpoint = self.spec_for(request).endpoint
        if endpoint and not endpoint.key and endpoint.url.startswith((OPENAI.default_url, ANTHROPIC.default_url)):
            raise NoKey(endpoint.key_variable)
        vendor = _vendor_of(request)
        if request.key and endpoint and vendor.url == vendor.default_url and not _is_of(vendor, request.key.text):
            # The client's code may name another server for when the variable is unset, which the gateway has set.
            raise ModelError(
                f"The agent's API key does not look like one of {vendor.client}, so it was not sent there. Set "
                f"{vendor.url_variables[0]} to its server's address, or put the key in {vendor.key_variables[0]}."
            )

    def send(self, request: wire.ModelRequest) -> wire.Reply:
        """A whole reply. Raises `NoKey`, `Estimated`, `Refused`, `RunStopped`, `ModelError` or `UsageError`."""
        # The headers of a built-in provider's client are not meant for the server that its options name.
        headers = {} if self._named(request) else request.headers
        forwarded = server.Forwarded(request.route, request.method, headers, request.query)
        try:
            with server.forwarding(forwarded):
                return self._send(request, forwarded)
        except (ModelError, RunStopped) as error:
            if forwarded.refusal and forwarded.refusal[0] >= 400:
                raise Refused.of(*forwarded.refusal, error) from None
            if isinstance(error, PromptTooLong):
                raise Refused(400, {**_TOO_LONG, "message": str(error)}, error) from None
            raise

    def _send(self, request: wire.ModelRequest, forwarded: server.Forwarded) -> wire.Reply:
        spec = self.spec_for(request)
        client = client_for(spec, self.runtime)
        meter, endpoint = client.meter, spec.endpoint
        writes = request.route != wire.EMBEDDINGS and not request.route.endswith("rerank")
        assert endpoint is not None
        if self.runtime.estimate and request.is_free:
            raise Estimated(spec.name)
        if self.runtime.estimate:
            meter.charge_estimate(TokenUsage(tokens.likely(_text(request)), _LIKELY_OUTPUT * writes))
        self.require_key(request)
        if request.route == wire.CHAT:
            return _without_key(self._chat(request, client), endpoint)
        if request.route == wire.EMBEDDINGS and self._named(request):
            return self._vectors(request, spec)

        def post() -> tuple[wire.Reply, TokenUsage]:
            try:
                return _post(request, endpoint, meter.terms.timeout)
            except Fatal:
                status, said = forwarded.refusal or (0, "")
                if status == 404 and _names_more_than_a_model(request, said):
                    raise Failed(f"{endpoint.url} does not know what {request.route} names: {quoted(said)}") from None
                raise

        if request.is_free:
            return _without_key(retry(post)[0], endpoint)
        limit = (
            as_count(request.body.get("max_tokens")) or as_count(request.body.get("max_output_tokens")) or _MOST_OUTPUT
        )
        text = _text(request)
        meter.writes_cache |= '"cache_control"' in text
        return _without_key(meter.call(TokenUsage(tokens.at_most(text), limit * writes), post), endpoint)

    def _named(self, request: wire.ModelRequest) -> Spec | None:
        named = self.named.get((request.route, request.model)) or self.named.get((request.route, ""))
        return named and replace(named, model=request.model)

    def _offline(self, request: wire.ModelRequest) -> Meter:
        """For a model's name and terms alone. A replay needs no server, so it must not mind a wrong address."""
        return Meter(self._named(request) or Spec("openai", request.model), self.runtime)

    def _chat(self, request: wire.ModelRequest, client: OpenAIClient) -> wire.Reply:
        # A stream tells its usage only if asked. The caller gets that part only if it asked too.
        body = {**request.body, "stream_options": {"include_usage": True}} if request.streams else request.body
        try:
            reply = client.chat(body)
        except CutOff as cut:
            # The limit may be what the system wants. It sees the reason, as it would without the gateway.
            if cut.reply.get("id") or cut.reply.get("usage") or cut.reply["choices"][0]["message"].get("content"):
                return cut.reply
            raise
        if self.of_agent and client.adapts(request.body):
            raise ModelError(
                f"{client.name} refuses the agent's request as it is written, and takes it with: "
                f"{', '.join(sorted(client.adapted))}. Change the agent's request."
            )
        return reply

    def _vectors(self, request: wire.ModelRequest, spec: Spec) -> wire.Reply:
        """A built-in provider's texts are batched and fitted, as they are without the gateway."""
        extra = {name: value for name, value in request.body.items() if name not in _EMBEDDING_FIELDS}
        meter = Meter(spec, self.runtime)
        meter.terms = replace(meter.terms, extra_body=extra)
        texts = request.body.get("input", [])
        rows = encoder_for(meter).encode([texts] if isinstance(texts, str) else texts).astype("<f4")
        packed = request.body.get("encoding_format") == "base64"
        vectors = (base64.b64encode(row.tobytes()).decode() if packed else row.tolist() for row in rows)
        data = [{"object": "embedding", "index": place, "embedding": row} for place, row in enumerate(vectors)]
        return {"object": "list", "model": request.model, "data": data}


def _vendor_of(request: wire.ModelRequest) -> Vendor:
    by_header = request.route not in wire.ROUTES and "anthropic-version" in request.headers
    return ANTHROPIC if by_header or request.route.startswith(wire.MESSAGES) else OPENAI


def _is_of(vendor: Vendor, key: str) -> bool:
    beginnings = ("sk-ant-",) if vendor is ANTHROPIC else ("sk-proj-", "sk-svcacct-")
    return key.startswith(beginnings) or key in [(variables.get(name) or "").strip() for name in vendor.key_variables]


def _text(request: wire.ModelRequest) -> str:
    return json.dumps(request.body, ensure_ascii=False)


def _post(request: wire.ModelRequest, endpoint: Endpoint, timeout: float) -> tuple[wire.Reply, TokenUsage]:
    headers = (
        {"x-api-key": endpoint.key} if endpoint.key and endpoint.key_variable == ANTHROPIC.key_variables[0] else {}
    )
    if request.route not in wire.ROUTES:
        body = request.body if request.body or request.method == "POST" else None
        other = _decoded(
            request, server.send(endpoint, request.route, body, headers=headers, timeout=timeout), endpoint
        )
        return other, wire.usage(request, other)
    reply = streams.post(endpoint, request.route, request.body, headers=headers, timeout=timeout)
    usage, (last,) = wire.usage(request, reply), wire.bodies(reply)[-1:] or [{}]
    needed = {wire.EMBEDDINGS: "data", wire.RESPONSES: "output", wire.MESSAGES: "content"}[request.route]
    if not isinstance(last.get(needed), list):
        raise Failed(f"the reply holds no {needed}.", billed=usage)
    if last.get("status") not in (None, "completed", "incomplete"):
        raise Failed(f"the reply did not finish: its status is {quoted(str(last['status']))}.", billed=usage)
    return reply, usage


def _decoded(request: wire.ModelRequest, content: bytes, endpoint: Endpoint) -> wire.Reply:
    """The reply of a route whose form is not known."""
    data = json_or_raw(content.decode("utf-8-sig", "replace")) if content.strip() else None
    if isinstance(data, dict):
        # What is looked up may have an error of its own, as a failed response does.
        return data if request.is_free else server.decoded(content, endpoint)
    if not isinstance(data, str):
        return {wire.BARE: data}
    if events := streams.events_in(content, endpoint):
        return streams.join_deltas(events)
    raise Failed(f"the gateway passes on only JSON, and {request.route} gave none.", billed=TokenUsage())


def _names_more_than_a_model(request: wire.ModelRequest, said: str) -> bool:
    """Whether a 404 may be for something of this request alone, and so is no reason to stop the run."""
    is_of_an_item = request.route == wire.RESPONSES and "item" in said.lower()
    named = request.route not in wire.ROUTES or request.earlier_reply or request.body.get("conversation")
    return bool(named or is_of_an_item) and "model_not_found" not in said


def _without_key(reply: wire.Reply, endpoint: Endpoint) -> wire.Reply:
    """A server that repeats a request's headers or address must not hand the key to the caller, or to a file."""
    text = shown = json.dumps(reply)
    for secret in endpoint.secrets:
        if len(secret) >= _SHORTEST_KEY:
            shown = shown.replace(json.dumps(secret)[1:-1], HIDDEN)
    return reply if shown == text else json.loads(shown)
