"""What the rest of the package sees of a model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from pytest_memorybench.core.errors import ModelError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class UnusableReply(Exception):
    """Raised by a caller's `check`: the reply is asked for again, and never cached."""


class NoUsableReply(ModelError):
    """The model did reply, but never in a usable way. An outage is a plain `ModelError`."""


@dataclass(frozen=True)
class Reply:
    text: str
    cached: bool = False
    seconds: float = 0.0


class ChatModel(Protocol):
    @property
    def name(self) -> str:
        """The model's identity in fingerprints and prices: no URL, path or key."""

    def complete(
        self,
        prompt: str,
        *,
        system: str = "",
        max_tokens: int = 256,
        check: Callable[[str], object] | None = None,
        draw: int = 0,
    ) -> Reply:
        """Return a whole, non-empty reply that `check` accepts, or raise `ModelError` or `RunStopped`.

        Calls that differ only in `draw` are cached apart, as the votes of one judge must be. Thread-safe.
        """

    def fits(self, prompt: str, *, system: str = "", max_tokens: int = 256) -> bool:
        """Whether the model can read all of this prompt. It makes no call."""


class Embedder(Protocol):
    @property
    def name(self) -> str: ...

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One row of unit length for each text."""
