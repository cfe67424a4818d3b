"""The HTTP side of downloads: resuming with range requests, and reading a piece of a remote file."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

import httpx

from pytest_memorybench.datasets.base import HUB, Pin
from pytest_memorybench.datasets.progress import Ticker, readable_size, report
from pytest_memorybench.support.retries import Backoff, TransientError, retry, retry_after
from pytest_memorybench.support.secrets import redact

T = TypeVar("T")

# For a file whose size is not pinned. The largest known has 850 MB.
MAX_BYTES = 4_000_000_000

_RESUMING = Backoff(tries=4, first_pause=0)
_BUSY = Backoff(tries=6, first_pause=2, longest_wait=900, jitter=0.25)
_BUSY_STATUSES = (408, 429, 500, 502, 503, 504)
_TIMEOUT = httpx.Timeout(60, connect=15)
_CONTENT_RANGE = re.compile(r"bytes (\d+)-\d+/(\d+)")


class TransferError(Exception):
    """Its message is the cause alone."""


class _Broken(TransferError):
    """The connection broke off, so another attempt may get further."""


class NotFound(TransferError):
    """The server has no such file."""


class Piece(NamedTuple):
    content: bytes
    # Of the whole file.
    size: int


def transfer(pin: Pin, partial: Path) -> None:
    """Complete the file `partial`. What has arrived stays there if this fails."""
    _retrying(lambda: _continue(pin, partial))


def piece(url: str, byte_range: str) -> Piece:
    """A range such as `0-999`, or `-200` for the end."""

    def request() -> Piece:
        with _get(url, byte_range) as response:
            span = _CONTENT_RANGE.fullmatch(response.headers.get("content-range", ""))
            if response.status_code != 206 or span is None:
                raise TransferError("the server does not answer range requests")
            return Piece(response.read(), int(span[2]))

    return _retrying(request)


def _retrying(request: Callable[[], T]) -> T:
    def attempt() -> T:
        try:
            return request()
        except _Broken as error:
            raise TransientError(error, _RESUMING) from None

    return retry(attempt, lambda cause: report(f"  {cause}; trying again"))


def _continue(pin: Pin, partial: Path) -> None:
    have = partial.stat().st_size if partial.exists() else 0
    if have == pin.size:
        return
    with _get(pin.url, f"{have}-" if have else None) as response:
        span = _CONTENT_RANGE.fullmatch(response.headers.get("content-range", ""))
        if response.status_code == 200:
            length = response.headers.get("content-length", "")
            _save(pin, response, partial, 0, int(length) if length.isdecimal() else pin.size)
        elif span and int(span[1]) == have:
            _save(pin, response, partial, have, int(span[2]))
            if partial.stat().st_size < int(span[2]):
                raise _Broken("the server sent only a part of it")
        else:
            partial.unlink(missing_ok=True)
            raise _Broken("the server cannot resume it")


def _save(pin: Pin, response: httpx.Response, partial: Path, have: int, total: int | None) -> None:
    # A file that differs from its pin is kept for the user to look at, unless it is far too large.
    limit = 2 * pin.size + 1_000_000 if pin.size else MAX_BYTES
    ticker = Ticker()
    with partial.open("ab" if have else "wb") as file:
        for block in response.iter_bytes():
            have += len(block)
            if max(have, total or 0) > limit:
                file.truncate(0)
                raise TransferError(f"the server sends more than {limit:,} bytes, so it is another file")
            file.write(block)
            ticker.tick(f"  {pin.path}: {readable_size(have)}{f' of {readable_size(total)}' if total else ''}")
        file.flush()
        os.fsync(file.fileno())


@contextlib.contextmanager
def _get(url: str, byte_range: str | None) -> Iterator[httpx.Response]:
    # Ranges count the bytes as sent, so they must not be compressed on the way.
    headers = {"Accept-Encoding": "identity", **({"Range": f"bytes={byte_range}"} if byte_range else {})}
    if on_hub := url.startswith(f"{HUB}/"):
        url = (os.environ.get("HF_ENDPOINT", "").strip().rstrip("/") or HUB) + url.removeprefix(HUB)
        # httpx drops this header when it follows a redirect to another host.
        if token := os.environ.get("HF_TOKEN", "").strip():
            headers["Authorization"] = f"Bearer {token}"
    try:
        with httpx.stream("GET", url, headers=headers, timeout=_TIMEOUT, follow_redirects=True) as response:
            if response.status_code not in (200, 206, 416):
                raise _refusal(response, on_hub)
            if response.headers.get("content-type", "").startswith("text/html") and response.status_code != 416:
                raise TransferError("the server sent a web page, perhaps a proxy's")
            yield response
    except (httpx.ReadError, httpx.ReadTimeout, httpx.RemoteProtocolError) as error:
        raise _Broken(f"the connection broke off ({error or type(error).__name__})") from None
    except ImportError:
        raise TransferError("a SOCKS proxy is set, which needs another package: pip install 'httpx[socks]'") from None
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        # A ValueError is about a proxy's address or the token, either of which may hold a secret.
        cause = "check the proxy variables and HF_TOKEN" if isinstance(error, ValueError) else redact(str(error))
        endpoint = " through HF_ENDPOINT" if on_hub and not url.startswith(HUB) else ""
        raise TransferError(f"no connection{endpoint} ({cause or type(error).__name__})") from None


def _refusal(response: httpx.Response, on_hub: bool) -> Exception:
    status = response.status_code
    cause = f"the server answered HTTP {status}"
    if status in _BUSY_STATUSES:
        wait = retry_after(response.headers)
        asked = "" if wait is None else f" and asked to wait {wait:,.0f} s"
        return TransientError(TransferError(cause + asked), _BUSY, wait)
    if status in (401, 403) and on_hub:
        return TransferError(f"{cause} (HF_TOKEN is missing or not valid)")
    return NotFound(cause) if status == 404 else TransferError(cause)
