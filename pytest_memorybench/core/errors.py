"""The ways in which a provider or a model can fail."""

from pytest_memorybench.support.errors import MemorybenchError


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


class ReplyMissing(ProviderError):
    """A provider made a model call that its recording lacks, and that could not be recorded."""


class ModelError(MemorybenchError):
    """A model gave no usable reply, retries included."""


class RunStopped(MemorybenchError):
    """No further model call may start: a limit was reached, a quota is spent or a key is bad."""
