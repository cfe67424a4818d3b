"""A service's limits: how long to wait when told to, and how large a reply may be."""

import re
from collections.abc import Mapping

from pytest_memorybench.core.errors import ProviderError
from pytest_memorybench.providers.remote.errors import excerpt, quota_spent
from pytest_memorybench.support.retries import Backoff, TransientError, retry_after

LARGEST_REPLY = 32 << 20
_RATE_LIMITED = Backoff(tries=10)
_SHORTEST_PAUSE = 0.5
# A longer pause than this is a daily or monthly allowance, not a rate.
_LONGEST_PAUSE = 900.0
_QUOTA_WORDS = re.compile(r"quota|credits|billing", re.IGNORECASE)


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
