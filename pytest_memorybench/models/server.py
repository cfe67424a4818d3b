"""One HTTP request to a model server: no redirect, a bounded reply, and no key in any error or log."""

from __future__ import annotations

import base64
import contextlib
import functools
import json
import logging
import os
import threading
import time
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from pytest_memorybench.config.model_table import ModelTerms
from pytest_memorybench.models.calls import SERVER_FAULT, Failed, Fatal, TimedOut, TokenUsage, quoted
from pytest_memorybench.models.refusals import refusal
from pytest_memorybench.models.spec import KEY_VARIABLES, Endpoint
from pytest_memorybench.support.decoding import json_or_raw
from pytest_memorybench.support.retries import TransientError, retry_after
from pytest_memorybench.support.secrets import redact, register_secret

if TYPE_CHECKING:
    import httpx

_OPENAI_HEADERS = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}
_CONNECT_TIMEOUT = 10.0
_LARGEST_REPLY = 4 << 20
_LARGEST_EMBEDDINGS = 64 << 20
# A stream takes some 300 bytes for each token, and another system's reply may hold images.
_LARGEST_FORWARDED = 256 << 20
_LARGEST_REFUSAL = 1 << 20
_SILENCE = replace(SERVER_FAULT, tries=2)
_lock = threading.Lock()


class Unreachable(Fatal):
    """Fatal once waiting has not helped: a server that is down would hold up every question in turn."""


@dataclass
class Forwarded:
    """What another system's request brings beside its body, and how the server last refused it."""

    path: str
    method: str
    headers: Mapping[str, str]
    query: tuple[tuple[str, str], ...]
    # The status and the body.
    refusal: tuple[int, str] | None = None


_forwarded: ContextVar[Forwarded | None] = ContextVar("memorybench_forwarded", default=None)


@contextlib.contextmanager
def forwarding(request: Forwarded) -> Iterator[None]:
    """Apply this to the block's requests for its path."""
    token = _forwarded.set(request)
    try:
        yield
    finally:
        _forwarded.reset(token)


def post(endpoint: Endpoint, path: str, body: Mapping[str, Any] | None, *, timeout: float) -> dict[str, Any]:
    """Like `send`, but the reply is a JSON object that holds no error."""
    return decoded(send(endpoint, path, body, timeout=timeout), endpoint)


def decoded(reply: bytes, endpoint: Endpoint) -> dict[str, Any]:
    content = reply.decode("utf-8-sig", "replace")
    data = json_or_raw(content)
    if not isinstance(data, dict):
        raise TransientError(
            Failed(f"the reply is no JSON object: {quoted(content)}", billed=TokenUsage()), SERVER_FAULT
        )
    if data.get("error") and not data.get("choices"):
        # Gateways that have already sent "200 OK" put the real status in the body.
        code = data["error"].get("code") if isinstance(data["error"], dict) else None
        raise refusal(code if type(code) is int and 400 <= code < 600 else 502, content, None, endpoint)
    return data


def send(
    endpoint: Endpoint,
    path: str,
    body: Mapping[str, Any] | None,
    *,
    timeout: float = ModelTerms.timeout,
    headers: Mapping[str, str] | None = None,
) -> bytes:
    """POST `body` once, or GET if there is none. Raises `Failed`, or a `TransientError` that holds one."""
    client = connect(endpoint)
    headers = {name.lower(): value for name, value in (headers or {}).items()}
    authorization = {} if "x-api-key" in headers else _authorization(endpoint)
    deadline, accepted = time.monotonic() + timeout, False
    other, largest = _forwarded.get(), _LARGEST_FORWARDED
    if other is None or other.path != path:
        other = Forwarded(path, "GET" if body is None else "POST", {}, ())
        largest = _LARGEST_EMBEDDINGS if "embeddings" in path else _LARGEST_REPLY
    try:
        with client.stream(
            other.method,
            endpoint.url + path,
            params=(*endpoint.query, *(pair for pair in other.query if pair not in endpoint.query)) or None,
            content=None if body is None else json.dumps(body).encode("ascii"),
            headers={**_usual_headers(endpoint), **other.headers, **authorization, **headers},
            timeout=(min(timeout, _CONNECT_TIMEOUT), timeout, timeout, None),
        ) as response:
            if accepted := response.status_code < 300:
                return _read(response, largest, deadline)
            said = _read(response, _LARGEST_REFUSAL, deadline).decode("utf-8", "replace")
    except Failed:
        raise
    except Exception as error:
        raise _explained(error, endpoint, accepted, timeout) from None
    other.refusal = response.status_code, said
    raise refusal(response.status_code, said, retry_after(response.headers), endpoint)


def connect(endpoint: Endpoint) -> httpx.Client:
    """The shared HTTP client for such an address. Call it before timing a request, since the first call makes it."""
    with _lock:
        return _http_client(secure=endpoint.url.startswith("https:"))


@functools.cache
def _http_client(secure: bool) -> httpx.Client:
    import ssl

    import httpx

    logging.getLogger("httpx").addFilter(_hide_secrets)
    # Reading certificates takes longer than many requests to a local server, which needs none.
    trusted = httpx.create_ssl_context() if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if secure and not (os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")):
        # httpx trusts certifi alone, but a company's own authority is in the system's store.
        trusted.load_default_certs()
    # The run's budget is what limits the requests in flight.
    return httpx.Client(verify=trusted, limits=httpx.Limits(max_keepalive_connections=100))


def _usual_headers(endpoint: Endpoint) -> dict[str, str]:
    """The headers of every request. OpenAI's server also gets those that its SDK takes from the environment."""
    headers = {"accept": "application/json", "content-type": "application/json"}
    if endpoint.key_variable == KEY_VARIABLES["openai"]:
        headers |= {name: os.environ.get(variable, "") for name, variable in _OPENAI_HEADERS.items()}
        for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines():
            name, _, value = line.partition(":")
            headers[name.strip().lower()] = value.strip()
    return {name: value for name, value in headers.items() if value and name != "authorization"}


def _hide_secrets(record: logging.LogRecord) -> bool:
    """Redact a log record: httpx logs each URL, whose query may hold a key."""
    record.msg, record.args = redact(record.getMessage()), ()
    return True


def _authorization(endpoint: Endpoint) -> dict[str, str]:
    if endpoint.login:
        encoded = base64.b64encode(":".join(endpoint.login).encode()).decode()
        register_secret(encoded)
        return {"authorization": f"Basic {encoded}"}
    return {"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}


def _read(response: httpx.Response, largest: int, deadline: float) -> bytes:
    content = bytearray()
    for chunk in response.iter_bytes():
        content += chunk
        if len(content) > largest:
            raise Failed(f"the reply is larger than the limit of {largest >> 20} MiB.", billed=TokenUsage())
        if time.monotonic() > deadline:
            raise TimeoutError
    return bytes(content)


def _explained(error: Exception, endpoint: Endpoint, accepted: bool, timeout: float) -> TransientError:
    import httpx

    detail = f"{type(error).__name__} {quoted(str(error))}"
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
        return TransientError(Unreachable(f"cannot connect to {endpoint.url}: {detail}"), SERVER_FAULT)
    if isinstance(error, httpx.ReadTimeout | httpx.WriteTimeout | TimeoutError):
        return TransientError(TimedOut(f"{endpoint.url} gave no reply in {timeout:g} s", billed=TokenUsage()), _SILENCE)
    failure = Failed(f"the request to {endpoint.url} broke off: {detail}", billed=TokenUsage() if accepted else None)
    return TransientError(failure, SERVER_FAULT)
