"""Errors whose message is the whole story: they are shown without a traceback."""

import difflib
from collections.abc import Iterable


class MemorybenchError(Exception):
    """The message names the cause and, where there is one, the fix."""


class UsageError(MemorybenchError):
    """A wrong flag, name, option or file. Exit code 4."""


class Unavailable(MemorybenchError):
    """Raised by a provider's constructor: it cannot run here, and is skipped with this reason."""


class MissingExtra(Unavailable):
    """An optional package is not installed."""

    def __init__(self, needed_by: str, extra: str) -> None:
        super().__init__(
            f"{needed_by} needs the extra '{extra}'. Install it with: pip install 'pytest-memorybench[{extra}]'"
        )


class ProviderError(MemorybenchError):
    """A memory system failed, timed out or returned something unusable."""


class ModelError(MemorybenchError):
    """A model gave no usable reply, retries included."""


class RunStopped(MemorybenchError):
    """No further model call may start: a limit was reached, a quota is spent or a key is bad."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> UsageError:
    """The error for a misspelt name: the closest match, then all that are known."""
    names = sorted(known)
    close = difflib.get_close_matches(name, names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return UsageError(f"Unknown {kind} {name!r}.{hint} Known: {', '.join(names) or 'none'}.")
