"""JSON over HTTP, with the retries that are safe."""

import contextlib
import functools
import json
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlsplit

from pytest_memorybench.core.errors import ProviderError
from pytest_memorybench.providers.remote import errors
from pytest_memorybench.providers.remote.errors import NoConnection, Refused, excerpt, rate_limited, refusal, too_large
from pytest_memorybench.providers.remote.polling import PATIENCE
from pytest_memorybench.providers.remote.replies import JsonReply
from pytest_memorybench.support.decoding import json_or_raw
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.retries import Backoff, Note, TransientError, ignore, retry
from pytest_memorybench.support.text import encodable

if TYPE_CHECKING:
    import ssl

    import httpx

_SERVER_FAULT = Backoff(tries=4)
_TRANSIENT = (408, 500, 502, 503, 504)
_READ_TIMEOUT = 300.0


class HttpClient:
    """A request that was refused (429) or never sent is tried again. One that may have had its effect is tried
    again only if it is `repeatable`, which all but a POST and a PATCH are by default."""

    def __init__(
        self,
        name: str,
        url: str,
        headers: Mapping[str, str],
        key_name: str | None = None,
        note: Note = ignore,
        pace: Callable[[], None] = lambda: None,
    ) -> None:
        import httpx

        self._name, self._url, self._key_name, self._note = name, url.rstrip("/"), key_name, note
        self._pace = pace
        self._has_answered = False
        self._client = httpx.Client(
            headers={"Accept": "application/json", **headers, "Accept-Encoding": "gzip"},
            verify=_certificates(),
            follow_redirects=False,
        )

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        repeatable: bool | None = None,
    ) -> JsonReply:
        """A reply that is not JSON has its text as its value. Parameters that are None are left out."""
        import httpx

        what = f"{self._name}: {method} {path or '/'}"
        if repeatable is None:
            repeatable = method not in ("POST", "PATCH")
        try:
            request = self._client.build_request(
                method,
                self._url + path,
                content=None if body is None else json.dumps(body).encode("ascii"),
                params={name: _parameter(value) for name, value in (params or {}).items() if value is not None} or None,
                headers={**({} if body is None else {"Content-Type": "application/json"}), **(headers or {})},
                timeout=httpx.Timeout(_READ_TIMEOUT if repeatable else PATIENCE, connect=15),
            )
        except httpx.InvalidURL as error:
            raise ProviderError(f"{what} cannot be sent: {excerpt(error)}") from None
        waits: list[str] = []

        def note(cause: str) -> None:
            waits.append(cause)
            self._note(cause)

        text = retry(lambda: self._accepted(what, request, repeatable), note)
        if waits:
            self._note("")
        return JsonReply(json_or_raw(text) if text.strip() else None, what)

    def close(self) -> None:
        self._client.close()

    def _accepted(self, what: str, request: "httpx.Request", repeatable: bool) -> str:
        import httpx

        error: Exception
        try:
            response, text = self._exchange(what, request)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as cause:
            error = NoConnection(f"{self._name} cannot be reached at {excerpt(f'{self._url}: {cause}')}")
            again = self._has_answered
        except httpx.HTTPError as cause:
            error, again = ProviderError(f"{what} got no reply: {excerpt(repr(cause))}"), repeatable
        else:
            if response.is_success:
                return text
            if response.status_code == 429:
                raise rate_limited(what, response.headers, text)
            error = refusal(what, response.status_code, text, self._key_name)
            again = repeatable and response.status_code in _TRANSIENT
        raise TransientError(error, _SERVER_FAULT) if again else error

    def _exchange(self, what: str, request: "httpx.Request") -> tuple["httpx.Response", str]:
        self._pace()
        if self._client.is_closed:
            raise ProviderError(f"{what} was not sent: the provider is closed.")
        with contextlib.closing(self._client.send(request, stream=True)) as response:
            self._has_answered = True
            return response, _bounded_body(what, response).decode("utf-8-sig", "replace")


@contextlib.contextmanager
def unless_status(*statuses: int) -> Iterator[None]:
    """Carry on after a refusal with one of these statuses, such as 404 for what is already deleted."""
    try:
        yield
    except Refused as error:
        if error.status not in statuses:
            raise


def segment(value: object) -> str:
    """A value as one part of a path, whatever it holds."""
    if str(value) in ("", ".", ".."):
        raise ProviderError(f"{str(value)!r} cannot be part of a URL's path.")
    return quote(str(value), safe="", errors="replace")


def check_url(name: str, url: str, *, query: bool = False) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not url.isprintable() or " " in url or "#" in url or ("?" in url and not query):
        raise UsageError(f"{name}: url must look like https://host or http://host:port/path, not {excerpt(url)!r}.")
    return url


def _bounded_body(what: str, response: "httpx.Response") -> bytes:
    """Unpacked here, because httpx would unpack each block whole, however large it grows."""
    packed = response.headers.get("content-encoding", "").lower() == "gzip"
    unpacker, body = zlib.decompressobj(zlib.MAX_WBITS | 16), bytearray()
    for block in response.iter_raw():
        try:
            body += unpacker.decompress(block, errors.LARGEST_REPLY + 1 - len(body)) if packed else block
        except zlib.error as error:
            raise ProviderError(f"The reply to {what} is damaged: {error}") from None
        if max(len(body), response.num_bytes_downloaded) > errors.LARGEST_REPLY:
            raise too_large(what)
    return bytes(body)


def _parameter(value: Any) -> Any:
    return encodable(value) if isinstance(value, str) else value


@functools.cache
def _certificates() -> "ssl.SSLContext":
    """Loading them takes longer than many a request, and every history has a client of its own."""
    import httpx

    return httpx.create_ssl_context()
