"""Asking a server what it tells of a model: its real window, its slots, and which weights it has loaded.

Beside OpenAI's list of models, llama.cpp, Ollama and LM Studio each have routes of their own. None of these requests
makes a model write, or costs anything.
"""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath
from typing import Any

from pytest_memorybench.models import server
from pytest_memorybench.models.calls import Failed, Meter, TimedOut, as_count
from pytest_memorybench.models.refusals import LOADING
from pytest_memorybench.support.retries import TransientError, retry
from pytest_memorybench.support.secrets import redact

_TIMEOUT = 10.0
# vLLM and SGLang, OpenRouter and Together, Groq. A `max_context_length` is the model's, and may not be the server's.
_WINDOW_FIELDS = ("max_model_len", "context_length", "context_window")
_NUM_CTX = re.compile(r"^num_ctx\s+(\d{1,9})", re.MULTILINE)


@dataclass(frozen=True)
class ServerFacts:
    """None where the server does not tell."""

    window: int | None = None
    # How many requests it works on at a time.
    slots: int | None = None
    weights: str | None = None
    # Whether it drops part of a prompt that is too long, instead of refusing it.
    truncates: bool = False


class _NoContact(Exception):
    pass


def discover(meter: Meter, *, chat: bool) -> ServerFacts | None:
    """None if the server cannot be reached."""
    assert meter.spec.endpoint is not None
    if meter.spec.endpoint.url.startswith("https://api.openai.com/"):
        return ServerFacts()
    with contextlib.suppress(_NoContact):
        return _Inquiry(meter).facts(chat)
    return None


def served_name(name: object) -> str | None:
    """A server's name for a model, without the folder in which it keeps the file."""
    if not isinstance(name, str) or not name.strip():
        return None
    name = PureWindowsPath(name).name if PureWindowsPath(name).anchor or name.startswith((".", "~")) else name
    return "".join(filter(str.isprintable, redact(name[:1000])))[:200]


class _Inquiry:
    def __init__(self, meter: Meter) -> None:
        assert meter.spec.endpoint is not None
        self._meter, self._model = meter, meter.spec.model
        self._base = meter.spec.endpoint
        self._root = replace(self._base, url=self._base.url.removesuffix("/v1"))

    def facts(self, chat: bool) -> ServerFacts:
        listed = _objects(self._ask("/models", root=False).get("data"))
        entry = self._ours(listed, "id")
        if window := next(filter(None, (as_count(entry.get(name)) for name in _WINDOW_FIELDS)), None):
            return ServerFacts(window, weights=served_name(entry.get("root")))
        # llama.cpp and its like answer to any name with the one model that they have.
        only = listed[0] if len(listed) == 1 else entry
        own_routes = self._root != self._base and (self._llama_cpp(only) or self._ollama(chat) or self._lm_studio())
        return own_routes or ServerFacts(weights=_listed_weights(only) if "meta" in only or only is not entry else None)

    def _llama_cpp(self, entry: Mapping[str, Any]) -> ServerFacts | None:
        properties = self._ask("/props")
        settings = properties.get("default_generation_settings")
        if not isinstance(settings, dict):
            return None
        weights = _listed_weights({**entry, "id": properties.get("model_path") or entry.get("id")})
        return ServerFacts(
            as_count(settings.get("n_ctx")) or None, as_count(properties.get("total_slots")) or None, weights
        )

    def _ollama(self, chat: bool) -> ServerFacts | None:
        installed = self._ask("/api/tags")
        if "models" not in installed:
            return None
        digest = served_name(self._ours(installed["models"], "name").get("digest"))
        return ServerFacts(self._ollama_window() if chat else None, weights=digest and digest[:12], truncates=True)

    def _ollama_window(self) -> int | None:
        # The window is settled when the model is loaded, which is all that a request without a prompt does.
        with self._meter.watch.waiting():
            self._ask("/api/generate", {"model": self._model, "stream": False}, timeout=self._meter.terms.timeout)
        if loaded := as_count(self._ours(self._ask("/api/ps").get("models"), "name").get("context_length")):
            return loaded
        stated = _NUM_CTX.search(str(self._ask("/api/show", {"model": self._model}).get("parameters")))
        return int(stated[1]) if stated else None

    def _lm_studio(self) -> ServerFacts | None:
        window = as_count(self._ours(self._ask("/api/v0/models").get("data"), "id").get("loaded_context_length"))
        return ServerFacts(window, truncates=True) if window else None

    def _ours(self, entries: object, key: str) -> Mapping[str, Any]:
        names = (self._model.lower(), f"{self._model.lower()}:latest")
        return next((entry for entry in _objects(entries) if str(entry.get(key)).lower() in names), {})

    def _ask(
        self, path: str, body: Mapping[str, Any] | None = None, *, root: bool = True, timeout: float = _TIMEOUT
    ) -> dict[str, Any]:
        """An empty reply where the server has no such route. Only a model that is loading is waited for."""
        endpoint, timeout = self._root if root else self._base, min(timeout, self._meter.terms.timeout)

        def request() -> dict[str, Any]:
            try:
                return server.post(endpoint, path, body, timeout=timeout)
            except TransientError as fault:
                if fault.backoff == LOADING:
                    raise TransientError(_NoContact(), LOADING, fault.asked, str(fault)) from None
                if isinstance(fault.error, (server.Unreachable, TimedOut)):
                    raise _NoContact from None
                return {}
            except Failed:
                return {}

        return retry(request, self._meter.watch.report)


def _listed_weights(entry: Mapping[str, Any]) -> str | None:
    name, meta = served_name(entry.get("id")), entry.get("meta")
    size = meta.get("size") if isinstance(meta, dict) else None
    return f"{name}, {size} bytes" if name and type(size) is int else name


def _objects(entries: object) -> list[dict[str, Any]]:
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []
