"""A service's limits: how fast to ask, how long to wait when told to, and how large a reply may be."""

import math
import re
import threading
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from pytest_memorybench.core.errors import ProviderError
from pytest_memorybench.models import runtime
from pytest_memorybench.providers.remote import clock

LARGEST_REPLY = 32 << 20
RATE_LIMIT_TRIES = 10
# A longer wait than this is a daily or monthly allowance, not a rate.
_LONGEST_WAIT = 900.0
_QUOTA_WORDS = re.compile(r"quota|credits|billing", re.IGNORECASE)

_lock = threading.Lock()
_last_request = -math.inf


def pace() -> None:
    """Return when this process may send its next request."""
    global _last_request
    rate = runtime.current().rate_limit
    if not rate:
        return
    with _lock:
        wait = _last_request + 1 / rate - clock.now()
        if wait > 0:
            clock.sleep(min(wait, 1 / rate))
        _last_request = clock.now()


def backoff(attempt: int) -> float:
    """Seconds to wait after the failure of this attempt, counted from 1."""
    return min(2.0 ** (attempt - 1), 60.0)


def rate_limit_wait(headers: Mapping[str, str], body: str, attempt: int) -> float | None:
    """Seconds to wait after an HTTP 429, or None where waiting will not help."""
    asked = _asked_wait(headers)
    if attempt >= RATE_LIMIT_TRIES or (asked is None and _QUOTA_WORDS.search(body)):
        return None
    if asked is None:
        return backoff(attempt)
    return max(asked, 0.5 * attempt) if asked <= _LONGEST_WAIT else None


def _asked_wait(headers: Mapping[str, str]) -> float | None:
    after, reset = headers.get("retry-after"), headers.get("x-ratelimit-reset")
    value = after or reset
    if not value:
        return None
    try:
        seconds = float(value)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(value).timestamp()
        except (ValueError, OverflowError):
            return None
    if not math.isfinite(seconds):
        return None
    # Servers give a number of seconds, a Unix time, or that in milliseconds.
    if seconds > 1e12:
        seconds /= 1000
    return seconds - time.time() if seconds > 1e9 else seconds


def too_large(request: str) -> ProviderError:
    return ProviderError(f"The reply to {request} is larger than the limit of {LARGEST_REPLY >> 20} MiB.")
