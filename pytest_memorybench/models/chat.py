"""Chat models by spec: a reply comes from the cache, or is asked for until it is usable."""

from __future__ import annotations

import re
import threading
import weakref
from collections.abc import Callable

from pytest_memorybench.core.errors import MissingExtra, UsageError
from pytest_memorybench.core.provider import require_extra
from pytest_memorybench.core.surrogates import encodable
from pytest_memorybench.models import calls, claude, reply_cache, runtime, tokens
from pytest_memorybench.models.backend import Backend, Prompt
from pytest_memorybench.models.base import ChatModel, NoUsableReply, Reply, UnusableReply
from pytest_memorybench.models.local_chat import LocalChat
from pytest_memorybench.models.openai_chat import OpenAIChat
from pytest_memorybench.models.reply_cache import Entry
from pytest_memorybench.models.spec import Spec, parse_chat, require_key

Check = Callable[[str], object] | None

_TRIES = 3
# A retry gets no more than this: many hosted models refuse a higher limit.
_MOST_ROOM = 8192
_BACKENDS: dict[str, type[Backend]] = {"local": LocalChat, "claude": claude.ClaudeChat}
_THINKING_ENDS = re.compile(r"</think(?:ing)?>")
_THINKING_STARTS = ("<think>", "<thinking>")

_models: dict[str, _Chat] = {}
_lock = threading.Lock()


def chat_model(spec: str) -> ChatModel:
    """Nothing heavy is imported, and nothing is sent, until a reply is not in the cache."""
    parsed = parse_chat(spec)
    key = reply_cache.digest(parsed.identity(), hash(parsed))
    with _lock:
        if key not in _models:
            _models[key] = _Chat(parsed)
        return _models[key]


def check_chat_model(spec: str) -> None:
    """Raise `UsageError` for a wrong spec, or a missing key, extra, program or price."""
    parsed = parse_chat(spec)
    calls.require_price(parsed, writes=True)
    if parsed.kind == "local":
        try:
            require_extra(f"local:{parsed.name}", "local", "transformers", "torch")
        except MissingExtra as missing:
            raise UsageError(str(missing)) from None
    if not runtime.current().estimate:
        require_key(parsed)
        if parsed.kind == "claude":
            claude.program()


def is_local(spec: str) -> bool:
    """Whether the model runs in this process, on the cores that the providers use."""
    return parse_chat(spec).kind == "local"


def adaptations(spec: str) -> list[str]:
    """How this process's requests, or those behind its cached replies, had to differ from the usual ones."""
    model = chat_model(spec)
    assert isinstance(model, _Chat)
    return sorted(model.backend.adapted.copy())


class _Chat:
    def __init__(self, spec: Spec) -> None:
        self.backend = _BACKENDS.get(spec.kind, OpenAIChat)(spec)
        self._spec = spec
        self._identity = spec.identity()
        self._asking: weakref.WeakValueDictionary[str, threading.Semaphore] = weakref.WeakValueDictionary()
        self._thinks = False

    @property
    def name(self) -> str:
        return self._spec.name

    def fits(self, prompt: str, *, system: str = "", max_tokens: int = 256) -> bool:
        return self.backend.room(_prompt(system, prompt)) >= max_tokens

    def complete(
        self, prompt: str, *, system: str = "", max_tokens: int = 256, check: Check = None, draw: int = 0
    ) -> Reply:
        asked = _prompt(system, prompt)
        if not runtime.current().cache:
            entry = self._ask(asked, max_tokens, check)
            return Reply(entry.text, False, entry.seconds)
        key = reply_cache.digest(self._identity, asked.system, asked.user, max_tokens, draw)
        with _lock:
            turn = self._asking.setdefault(key, threading.Semaphore())
        # Threads with the same prompt pay for it once.
        with turn:
            if kept := self._kept(key, check):
                calls.charge_cached(self._spec)
                return Reply(kept.text, True, kept.seconds)
            entry = self._ask(asked, max_tokens, check)
            reply_cache.write(key, entry, replace=False)
            # Where another worker was faster, its reply is what a rerun will get, so it counts now too.
            if reply_cache.read(key) != entry:
                if kept := self._kept(key, check):
                    return Reply(kept.text, False, entry.seconds)
                reply_cache.write(key, entry, replace=True)
            return Reply(entry.text, False, entry.seconds)

    def _kept(self, key: str, check: Check) -> Entry | None:
        entry = reply_cache.read(key)
        if entry is None or _fault(entry.text, check):
            return None
        self.backend.adapted.update(entry.adapted)
        return entry

    def _ask(self, prompt: Prompt, max_tokens: int, check: Check) -> Entry:
        if runtime.current().estimate:
            calls.charge_estimate(self._spec, calls.Usage(tokens.likely(prompt.text), max_tokens))
        require_key(self._spec)
        most = max(max_tokens, min(self.backend.room(prompt), _MOST_ROOM))
        limits = sorted({int(min(max_tokens * factor, most)) for factor in self.backend.growth})
        if self._thinks:
            limits = limits[1:] or limits
        tries = 0
        while True:
            tries += 1
            draft = self.backend.draft(prompt, limits[0])
            text = _without_thinking(draft.text)
            fault = f"was cut off at {limits[0]} tokens" if draft.cut_off else _fault(text, check)
            if not fault:
                return Entry(text, draft.seconds, tuple(sorted(self.backend.adapted.copy())))
            grows = draft.cut_off and len(limits) > 1
            if tries == _TRIES or (self.backend.repeats_itself and not grows):
                shown = f": {calls.quoted(text)}" if text else ""
                raise NoUsableReply(f"{self.name} gave no usable reply. That of try {tries} {fault}{shown}.")
            if grows:
                del limits[0]
                # A model that spent all its room on thinking would do so again, at the same cost, in every call.
                self._thinks |= not text and not self.backend.repeats_itself


def _prompt(system: str, user: str) -> Prompt:
    return Prompt(encodable(system), encodable(user))


def _without_thinking(text: str) -> str:
    """Some chat templates open the block themselves, so that the reply only closes it."""
    rest = _THINKING_ENDS.split(text)[-1].strip()
    return "" if rest.startswith(_THINKING_STARTS) else rest


def _fault(text: str, check: Check) -> str | None:
    if not text:
        return "was empty"
    try:
        if check:
            check(text)
    except UnusableReply as refusal:
        return f"was refused ({calls.quoted(str(refusal))})"
    return None
