"""Errors for a server's refusals, and safe excerpts of its replies for their messages."""

from pytest_memorybench.core.errors import ProviderError, RunStopped
from pytest_memorybench.support.errors import MemorybenchError
from pytest_memorybench.support.secrets import redact


class Unreachable(ProviderError):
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
