"""The HTTP side of downloads: resuming with range requests, and reading a piece of a remote file."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

import httpx

from pytest_memorybench.datasets.about import Pin
from pytest_memorybench.datasets.progress import Ticker, readable_size

# For a file whose size is not pinned. The largest known has 850 MB.
MAX_BYTES = 4_000_000_000

_ATTEMPTS = 4
_TIMEOUT = httpx.Timeout(60, connect=15)
_CONTENT_RANGE = re.compile(r"bytes (\d+)-\d+/(\d+)")


class TransferError(Exception):
    """Its message is the cause alone."""


class _Broken(TransferError):
    """The connection broke off, so another attempt may get further."""


class NotFound(TransferError):
    """The server has no such file."""


def transfer(pin: Pin, partial: Path) -> None:
    """Complete the file `partial`. What has arrived stays there if this fails."""
    for _ in range(_ATTEMPTS - 1):
        with contextlib.suppress(_Broken):
            return _continue(pin, partial)
    return _continue(pin, partial)


def piece(url: str, byte_range: str) -> Iterator[bytes]:
    """The blocks of a range such as `0-999`, or `-200` for the end."""
    with _get(url, byte_range) as response:
        if response.status_code != 206:
            raise TransferError("the server does not answer range requests")
        yield from response.iter_bytes()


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
    try:
        with httpx.stream("GET", url, headers=headers, timeout=_TIMEOUT, follow_redirects=True) as response:
            if response.status_code not in (200, 206, 416):
                kind = NotFound if response.status_code == 404 else TransferError
                raise kind(f"the server answered HTTP {response.status_code}")
            if response.headers.get("content-type", "").startswith("text/html") and response.status_code != 416:
                raise TransferError("the server sent a web page, perhaps a proxy's")
            yield response
    except (httpx.ReadError, httpx.ReadTimeout, httpx.RemoteProtocolError) as error:
        raise _Broken(f"the connection broke off ({error or type(error).__name__})") from None
    except httpx.HTTPError as error:
        raise TransferError(f"no connection ({error or type(error).__name__})") from None
