"""The one client of an OpenAI-compatible model. The answerer, the judges, the methods and the adapters share it."""

from __future__ import annotations

import json
import threading
import time
import uuid
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pytest_memorybench.core.errors import ModelError
from pytest_memorybench.models import server, streams, tokens, window
from pytest_memorybench.models.adapting import LIMITS, NO_SCHEMA, OWN_TEMPERATURE, Adapter, Body, OptionalFormat
from pytest_memorybench.models.backend import MOST_ROOM, Backend, Draft, Prompt
from pytest_memorybench.models.base import PromptTooLong
from pytest_memorybench.models.calls import SERVER_FAULT, Failed, Meter, TokenUsage, quoted
from pytest_memorybench.models.completions import Completion, prompt_text
from pytest_memorybench.models.discovery import served_name
from pytest_memorybench.models.refusals import Rejected
from pytest_memorybench.models.runtime import Runtime
from pytest_memorybench.models.served import ServedModel
from pytest_memorybench.models.spec import Spec
from pytest_memorybench.models.thinking import without_thinking
from pytest_memorybench.support.retries import TransientError

# What is reserved for the reply to a request that sets no limit. Under a cost limit it is sent as the limit.
_UNLIMITED = 16384
# A limit that is too high for the server is lowered, but not below this.
_LEAST_ROOM = 1024
_UNFINISHED = replace(SERVER_FAULT, tries=3)


class CutOff(ModelError):
    """The reply reached its limit of tokens. `reply` is the server's, and is empty where it sent a refusal instead."""

    def __init__(self, message: str, reply: dict[str, Any]) -> None:
        super().__init__(message)
        self.reply = reply


def client_for(spec: Spec, runtime: Runtime) -> OpenAIClient:
    return runtime.shared(("client", spec), lambda: OpenAIClient(Meter(spec, runtime)))


class OpenAIClient:
    def __init__(self, meter: Meter) -> None:
        self.meter, self.name = meter, meter.spec.name
        self.served = ServedModel(meter)
        terms = meter.terms
        settings = {"temperature": terms.temperature, "seed": terms.seed, "reasoning_effort": terms.reasoning_effort}
        self._settings = {name: value for name, value in settings.items() if value is not None}
        self._settings |= terms.extra_body or {}
        self._adapter = Adapter(self._settings.keys() - ({"temperature"} if terms.temperature == 0 else set()))
        # How requests had to differ from those that were asked for, in words.
        self.adapted = self._adapter.changes
        self._highest_limit: int | None = None
        self._thinks = False
        # The longest prompt, in `tokens.at_least`, that the server has been shown to read whole.
        self._reads_whole = 0
        self._takes_schema = self._has_refused = False
        self._lock = threading.Lock()

    @property
    def warnings(self) -> list[str]:
        adapted, watch, slots = sorted(self.adapted.copy()), self.meter.watch, self.served.slots
        warnings = [f"Requests to {self.name} were adapted: {', '.join(adapted)}."] if adapted else []
        # Each worker sees only its own requests.
        if watch.most_in_flight * self.meter.runtime.workers > slots if slots else watch.looks_queued:
            works = f"works on {slots} at a time" if slots else "seems to work on them in turn"
            warnings.append(
                f"Requests to {self.name} wait in a queue, which counts as answer time: its server {works}. Pass "
                f"--mb-concurrency {slots or 1}, or give it more slots (llama.cpp: -np; Ollama: OLLAMA_NUM_PARALLEL)."
            )
        return [*warnings, *self.served.warnings]

    def chat(self, body: Body) -> dict[str, Any]:
        """The finished reply to a request that a memory system wrote. It is never cached."""
        asked = next((body[name] for name in LIMITS if body.get(name)), None)
        limit = self.meter.terms.max_tokens or asked
        can_grow = limit is not None and limit < MOST_ROOM and not self.meter.terms.max_tokens
        reply = self.send(body, MOST_ROOM if can_grow and self._thinks else limit)
        if reply.ending == "cut off" and can_grow and not self._thinks and not without_thinking(reply.text):
            self._thinks = True
            self.adapted.add(f"a limit of {MOST_ROOM} tokens, for room to think")
            return self.chat(body)
        if reply.ending == "cut off":
            advice = f"Set max-tokens or reasoning-effort under {self.meter.table}."
            raise CutOff(f"{self.name}: the reply was cut off at its limit of tokens. {advice}", reply.data)
        if reply.ending != "finished":
            raise ModelError(f"{self.name}: the reply was withheld ({quoted(str(reply.finish_reason))}).")
        return reply.data

    def adapts(self, body: Body) -> bool:
        """Whether the server is known to refuse this request as it is."""
        return self._adapter.adapted(body) != body

    def send(self, body: Body, limit: int | None, *, draw: int = 0, schema: Body | None = None) -> Completion:
        """A reply to the whole prompt, which is finished, cut off at `limit` or withheld. A seed rises by `draw`."""
        self.meter.require_key()
        text = prompt_text(body)
        self.require_room(text)
        wanted = {name: value for name, value in {**body, **self._settings}.items() if name not in LIMITS}
        wanted["model"] = self.meter.spec.model
        if schema:
            described = {"name": "reply", "strict": True, "schema": schema}
            wanted.setdefault("response_format", OptionalFormat(type="json_schema", json_schema=described))
        if "seed" in self._settings:
            wanted["seed"] += draw
        # Other servers may ignore the newer name without a word, and then write without limit.
        limit_name = next((name for name in LIMITS if name in body), LIMITS[self.meter.spec.kind == "openai"])
        if self.meter.via_gateway:  # which does all of the rest
            return self._call({**wanted, limit_name: limit} if limit else wanted, limit, [])
        reply, limit = self._accepted(wanted, limit_name, self._within_reach(limit, text))
        whole = window.was_read_whole(text, reply, self.served.facts)
        if whole == "no" or (whole == "unsure" and not self._reads_afresh(wanted, limit_name, text)):
            cause = f"the server cut the prompt: it read {reply.usage.input_tokens} tokens of a longer one"
            raise window.too_long(self.name, cause, self.served.facts.window)
        if full := window.filled_by(reply, limit, self.served.facts):
            cause = f"the server's window of {full} tokens is full, and the prompt took {reply.usage.input_tokens}"
            raise window.too_long(self.name, cause, full)
        return reply

    def require_room(self, text: str) -> None:
        size = self.served.facts.window
        if size and len(text) > size and (least := tokens.at_least(text)) > size:
            cause = f"a prompt of {least} tokens or more is too long for the server's window of {size}"
            raise window.too_long(self.name, cause, size)

    def _within_reach(self, limit: int | None, text: str) -> int | None:
        if limit is None and not self.meter.runtime.cost_limited:
            return None
        size = min(filter(None, (self.served.facts.window, self.meter.terms.context_window)), default=None)
        room = size and max(size - tokens.cautious(text), _LEAST_ROOM)
        return min(filter(None, (limit or _UNLIMITED, room, self._highest_limit)))

    def _accepted(self, wanted: Body, limit_name: str, limit: int | None) -> tuple[Completion, int | None]:
        """Send the request, changed as each refusal asks. Returns the reply and the limit that it was given."""
        refused: list[Body] = []
        while True:
            body = {**wanted, limit_name: limit} if limit else wanted
            try:
                return self._call(body, limit, refused), limit
            except Rejected as rejection:
                if rejection.limit_reached:
                    return Completion({"choices": [{"message": {"content": ""}, "finish_reason": "length"}]}), limit
                if rejection.window:
                    self.served.learn_window(rejection.window)
                if (rejection.too_long or rejection.limit_too_high) and limit and limit > _LEAST_ROOM:
                    limit = self._lowered(limit, rejection, prompt_text(wanted))
                elif rejection.too_long:
                    cause = f"the prompt is too long ({str(rejection).removeprefix(f'{self.name}: ')})"
                    raise window.too_long(self.name, cause, self.served.facts.window) from None
                elif rejection.limit_too_high or not self._adapts(body, rejection, refused):
                    self._stop_if_all_are_refused(body, rejection)
                    raise

    def _lowered(self, limit: int, rejection: Rejected, text: str) -> int:
        lower = min(max(limit // 2, _LEAST_ROOM), self._within_reach(limit, text) or limit)
        if not rejection.too_long:
            self._highest_limit = lower
            self.adapted.add("a lower limit on the reply")
        return lower

    def _adapts(self, body: Body, rejection: Rejected, refused: list[Body]) -> bool:
        """Whether there is now a form of the request that has not been refused."""
        if not self._adapter.learn(refused[-1], rejection.said):
            # Not every server says that it is the schema which it refuses.
            offered = isinstance(refused[-1].get("response_format"), OptionalFormat)
            if not offered or self._takes_schema or rejection.moderated:
                return False
            self.adapted.add(NO_SCHEMA)
        return self._adapter.adapted(body) not in refused

    def _call(self, body: Body, limit: int | None, refused: list[Body]) -> Completion:
        endpoint = self.meter.endpoint
        server.connect(endpoint)

        def request() -> tuple[Completion, TokenUsage]:
            # Only now, since another call may have learnt something while this one waited for its turn.
            sent, started = self._adapter.adapted(body), time.perf_counter()
            try:
                data = streams.post(endpoint, "/chat/completions", sent, timeout=self.meter.timeout)
            except Rejected as rejection:
                refused.append(sent)
                rejection.billed = TokenUsage() if rejection.limit_reached else None
                raise
            reply, name = Completion(data, time.perf_counter() - started), served_name(data.get("model"))
            usage = replace(reply.usage, served=self.served.label(name))
            if reply.ending == "unknown":
                cause = (
                    f"the reply did not finish: its finish_reason is {quoted(str(reply.finish_reason or 'missing'))}"
                )
                failure = Failed(cause if reply.message else "the reply holds no message", billed=usage)
                raise TransientError(failure, _UNFINISHED)
            if reply.ending == "finished":
                self.served.replied_as(name)
            self._takes_schema |= isinstance(sent.get("response_format"), OptionalFormat)
            return reply, usage

        read = json.dumps([body["messages"], body.get("tools"), body.get("response_format")], ensure_ascii=False)
        self.meter.writes_cache |= "cache_control" in body or '"cache_control"' in read
        return self.meter.call(TokenUsage(tokens.at_most(read), limit or _UNLIMITED), request)

    def _reads_afresh(self, wanted: Body, limit_name: str, text: str) -> bool:
        """Whether the server counts the whole prompt when a new start keeps it from using its cache."""
        least = tokens.at_least(text)
        if least > self._reads_whole:
            # Somewhat longer, so that prompts which grow slowly do not each need this test.
            longer = f"{uuid.uuid4().hex}\n{text}\n{text[: len(text) // 8]}"
            try:
                reply, _ = self._accepted({**wanted, "messages": [{"role": "user", "content": longer}]}, limit_name, 16)
            except PromptTooLong:
                return True  # it refuses what is too long, so it does not cut
            self._reads_whole = max(self._reads_whole, window.tokens_read(longer, reply) or 0)
        return least * 0.97 <= self._reads_whole

    def _stop_if_all_are_refused(self, body: Body, rejection: Rejected) -> None:
        """At the second refusal by a model that has never replied, a greeting shows if the prompts are to blame."""
        with self._lock:
            repeated, self._has_refused = self._has_refused, True
            if self.meter.has_replied or rejection.moderated or not repeated:
                return
            greeting: Mapping[str, Any] = {**body, "messages": [{"role": "user", "content": "Say hello, in JSON."}]}
            try:
                self._call(greeting, next((body[name] for name in LIMITS if name in body), None), [])
            except Rejected as again:
                if not again.limit_reached:
                    self.meter.stop(
                        f"{rejection}. It refuses every request. If it needs or forbids a field, set that under "
                        f"{self.meter.table}, as in extra-body = {{ enable_thinking = false }}."
                    )


class OpenAIChat(Backend):
    """`openai:` and `openai-compat:` chat models."""

    def __init__(self, meter: Meter) -> None:
        self._client = client = client_for(meter.spec, meter.runtime)
        super().__init__(client.meter, client.served)
        self.adapted = client.adapted

    @property
    def repeats_itself(self) -> bool:
        return not self.meter.terms.temperature and OWN_TEMPERATURE not in self.adapted

    def require_room(self, prompt: Prompt) -> None:
        self._client.require_room(prompt.text)

    def may_cut(self, prompt: Prompt) -> bool:
        facts = self.served.facts
        return facts.truncates and facts.window is not None and tokens.cautious(prompt.text) > facts.window

    def draft(self, prompt: Prompt, max_tokens: int) -> Draft:
        body: dict[str, Any] = {"messages": prompt.messages, "temperature": 0}
        reply = self._client.send(body, max_tokens, draw=prompt.draw, schema=prompt.schema)
        usable = reply.ending != "withheld" and not reply.calls_a_tool
        return Draft(reply.text if usable else "", reply.ending == "cut off", reply.seconds)
