"""Requests to an OpenAI-compatible server, through the openai SDK, and what each refusal means."""

from __future__ import annotations

import base64
import contextlib
import email.utils
import json
import logging
import math
import re
import threading
import time
from collections.abc import Mapping
from typing import Any, Literal

from pytest_memorybench.core.secrets import redact, register_secret
from pytest_memorybench.models.calls import Failed, Fatal, Passing, RateLimited, Unreachable, Usage, quoted
from pytest_memorybench.models.spec import KEY_VARIABLES, Endpoint

TIMEOUT = 600.0
_CONNECT_TIMEOUT = 10.0
_LARGEST_REPLY = {"chat": 4 << 20, "embeddings": 64 << 20}
_LARGEST_REFUSAL = 1 << 20
_NEEDED_HEADERS = {
    *("host", "accept", "accept-encoding", "connection", "content-type", "content-length", "user-agent"),
    "x-stainless-raw-response",  # the SDK reads this one back
}
_NO_CREDIT = re.compile(r"insufficient_quota|credit.balance|billing_hard_limit|insufficient (credit|balance)", re.I)
_BAD_KEY = re.compile(r"invalid_api_key|api.key.(is.)?(not valid|invalid)", re.I)
_MODERATED = re.compile(r"moderation|flagged|content.(policy|filter)", re.I)

_clients: dict[Endpoint, Any] = {}
_lock = threading.Lock()


class Rejected(Failed):
    """The server refuses this very request. `body` is for finding out why, and is not to be shown."""

    def __init__(self, cause: str, body: str) -> None:
        super().__init__(cause)
        self.body = body


def post(endpoint: Endpoint, route: Literal["chat", "embeddings"], body: Mapping[str, Any]) -> dict[str, Any]:
    """Send one request, once. Return the reply's JSON object, or raise `Failed`."""
    client = _client(endpoint)
    resource = client.chat.completions if route == "chat" else client.embeddings
    accepted = False
    try:
        with resource.with_streaming_response.create(**body) as response:
            accepted = True
            content = _read(response, _LARGEST_REPLY[route])
    except Exception as error:
        raise _explained(error, endpoint, accepted) from None
    return _decoded(content, endpoint)


def _client(endpoint: Endpoint) -> Any:
    with _lock:
        if endpoint not in _clients:
            _clients[endpoint] = _connect(endpoint)
        return _clients[endpoint]


def _connect(endpoint: Endpoint) -> Any:
    import openai

    authorization = _authorization(endpoint)
    for library in ("httpx", "httpx2", "openai._base_client"):
        logging.getLogger(library).addFilter(_hide_secrets)

    def set_headers(request: Any) -> None:
        # The SDK adds a description of this machine, and whatever OPENAI_* variables are set, to every request.
        ours = endpoint.key_variable == KEY_VARIABLES["openai"]
        for name in list(request.headers):
            if name not in _NEEDED_HEADERS and (name.startswith("x-stainless-") or not ours):
                del request.headers[name]
        if authorization:
            request.headers["authorization"] = authorization

    def refuse(response: Any) -> None:
        # Here, because the SDK would read a refusal of any size.
        if response.status_code >= 300:
            text = _read(response, _LARGEST_REFUSAL).decode("utf-8", "replace")
            raise _refusal(response.status_code, text, _retry_after(response.headers), endpoint)

    client = openai.OpenAI(
        api_key=endpoint.key or "none",
        base_url=endpoint.url,
        default_query=dict(endpoint.query),
        max_retries=0,
        timeout=openai.Timeout(TIMEOUT, connect=_CONNECT_TIMEOUT),
        http_client=openai.DefaultHttpxClient(event_hooks={"request": [set_headers], "response": [refuse]}),
    )
    # The SDK imports these on first use, which several threads must not do at once.
    _ = client.chat.completions.with_streaming_response, client.embeddings.with_streaming_response
    return client


def _hide_secrets(record: logging.LogRecord) -> bool:
    """These libraries log each URL, whose query may hold a key."""
    record.msg, record.args = redact(record.getMessage()), ()
    return True


def _authorization(endpoint: Endpoint) -> str:
    if endpoint.login:
        encoded = base64.b64encode(":".join(endpoint.login).encode()).decode()
        register_secret(encoded)
        return f"Basic {encoded}"
    return f"Bearer {endpoint.key}" if endpoint.key else ""


def _read(response: Any, largest: int) -> bytes:
    content, deadline = bytearray(), time.monotonic() + TIMEOUT
    for chunk in response.iter_bytes():
        content += chunk
        if len(content) > largest:
            raise Failed(f"the reply is larger than the limit of {largest >> 20} MiB.", billed=Usage())
        if time.monotonic() > deadline:
            raise Passing(f"the reply took over {TIMEOUT:.0f} s", billed=Usage())
    return bytes(content)


def _explained(error: Exception, endpoint: Endpoint, accepted: bool) -> Failed:
    cause = error if isinstance(error, Failed) else error.__cause__ or error
    if isinstance(cause, Failed):
        return cause
    # By name: the SDK's releases differ in the HTTP library whose errors these are.
    kind = type(cause).__name__
    detail = f"{kind} {quoted(str(cause))}"
    if kind in ("ConnectError", "ConnectTimeout", "ProxyError"):
        return Unreachable(f"cannot connect to {endpoint.url}: {detail}")
    billed = Usage() if accepted or kind == "ReadTimeout" else None
    return Passing(f"the request to {endpoint.url} broke off: {detail}", billed=billed)


def _decoded(content: bytes, endpoint: Endpoint) -> dict[str, Any]:
    data = None
    with contextlib.suppress(ValueError, RecursionError):
        data = json.loads(content)
    if not isinstance(data, dict):
        raise Passing(f"the reply is no JSON object: {quoted(content.decode('utf-8', 'replace'))}", billed=Usage())
    if data.get("error") and not data.get("choices"):
        # Gateways that have already sent "200 OK" put the real status in the body.
        code = data["error"].get("code") if isinstance(data["error"], dict) else None
        status = code if type(code) is int and 400 <= code < 600 else 502
        raise _refusal(status, content.decode("utf-8", "replace"), None, endpoint)
    return data


def _refusal(status: int, body: str, wait: float | None, endpoint: Endpoint) -> Failed:
    said = f"HTTP {status} {quoted(_message(body))}"
    # Further on, a refusal may repeat the prompt, which can speak of anything.
    start = body[:600]
    if status == 402 or _NO_CREDIT.search(start):
        return Fatal(f"the quota is spent ({said}). Add credit, then resume the run.")
    if status == 401 or _BAD_KEY.search(start) or (status == 403 and not _MODERATED.search(start)):
        return Fatal(f"{endpoint.url} refused the key ({said}). Check {endpoint.key_variable}.")
    if status in (404, 405) or status < 400:
        return Fatal(f"{endpoint.url} does not serve this model ({said}). Check the name and the base URL.")
    if status == 429:
        return RateLimited(f"rate limit: {said}", wait=wait)
    if status in (408, 409) or status >= 500:
        return Passing(said, wait=wait)
    return Rejected(f"the request was refused: {said}", body)


def _message(body: str) -> str:
    try:
        return str(json.loads(body)["error"]["message"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return body


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with contextlib.suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) / per_second):
                return max(seconds, 0.0)
    with contextlib.suppress(KeyError, ValueError, TypeError, OverflowError):
        return max(email.utils.parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(), 0.0)
    return None
