"""Errors for a server's refusals, rate limits and oversized replies, and safe excerpts for their messages."""

import re
from collections.abc import Mapping

from pytest_memorybench.core.errors import ProviderError, RunStopped
from pytest_memorybench.support.errors import MemorybenchError
from pytest_memorybench.support.retries import Backoff, TransientError, retry_after
from pytest_memorybench.support.secrets import redact

LARGEST_REPLY = 32 << 20
_RATE_LIMITED = Backoff(tries=10)
_SHORTEST_PAUSE = 0.5
# A longer pause than this is a daily or monthly allowance, not a rate.
_LONGEST_PAUSE = 900.0
_QUOTA_WORDS = re.compile(r"quota|credits|billing", re.IGNORECASE)


class NoConnection(ProviderError):
    """No connection could be made, so nothing was sent."""


class Refused(ProviderError):
    """A reply with an HTTP status that is no success."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def refusal(request: str, status: int, body: str, key_name: str | None) -> MemorybenchError:
    """The error for a refusal that will not be retried."""
    said = f"{request} got HTTP {status}: {excerpt(body) or '(no text)'}"
    if status in (402, 429):
        return quota_spent(said)
    if status in (401, 403):
        said += f" Check the key in {key_name}." if key_name else " The server wants a key."
    elif 300 <= status < 400:
        said += " Redirects are not followed: set the option `url` to the final address."
    return Refused(said, status)


def quota_spent(said: str) -> RunStopped:
    return RunStopped(f"The quota is spent or the rate limit does not lift. {said}")


def excerpt(text: object, limit: int = 300) -> str:
    """One short, printable line. Secrets are redacted before shortening, which could cut one in two."""
    plain = redact(str(text)[: limit + 20_000])
    plain = " ".join("".join(c if c.isprintable() else " " for c in plain).split())
    return plain if len(plain) <= limit else plain[:limit] + "..."


def rate_limited(request: str, headers: Mapping[str, str], body: str) -> Exception:
    """What to raise after an HTTP 429: a `TransientError`, unless waiting will not help."""
    said, asked = f"{request} got HTTP 429: {excerpt(body) or '(no text)'}", retry_after(headers)
    if _QUOTA_WORDS.search(body) if asked is None else asked > _LONGEST_PAUSE:
        return quota_spent(said)
    return TransientError(
        quota_spent(said), _RATE_LIMITED, None if asked is None else max(asked, _SHORTEST_PAUSE), said
    )


def too_large(request: str) -> ProviderError:
    return ProviderError(f"The reply to {request} is larger than the limit of {LARGEST_REPLY >> 20} MiB.")
