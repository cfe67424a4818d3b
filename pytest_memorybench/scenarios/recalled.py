"""What a scenario's search returned, or what a model was shown."""

from collections.abc import Callable, Sequence
from typing import NoReturn

from pytest_memorybench.core.types import Memory, Turn
from pytest_memorybench.scoring.hits import Hit, holds
from pytest_memorybench.scoring.ranks import first_rank, outranks
from pytest_memorybench.scoring.wording import words_of
from pytest_memorybench.support.errors import MemorybenchError, UsageError
from pytest_memorybench.support.secrets import redact
from pytest_memorybench.support.text import one_line


class CannotTell(MemorybenchError):
    """The scenario needs a method, a model or a view that this run lacks, so it is skipped."""


class Recalled:
    """The `memories` that a search returned, best first. A text matches as whole words, however they are written."""

    def __init__(self, query: str, memories: Sequence[Memory], skip: Callable[[str], NoReturn] | None = None) -> None:
        """`skip` is given where the memories are not ranked, and ends a test that asks for a rank."""
        self.memories = list(memories)
        self._query, self._skip = query, skip

    def __repr__(self) -> str:
        return f"<{len(self.memories)} recalled for {one_line(redact(self._query), 60)!r}>"

    def rank(self, text: str | Turn) -> int | None:
        """The place, from 1, of the first memory that holds the text. None if none does."""
        if self._skip:
            self._skip("Nothing is ranked in a context, or in what an agent's model is shown.")
        return self._first(text)

    def _first(self, text: str | Turn) -> int | None:
        wanted = text.text if isinstance(text, Turn) else text
        if not isinstance(wanted, str) or not words_of(wanted):
            raise UsageError(f"Look for a text that has a word in it, not {wanted!r}.")
        return first_rank(self.memories, lambda memory: holds(Hit(memory.text), wanted))

    def has(self, text: str | Turn) -> bool:
        """Whether any memory holds the text."""
        return self._first(text) is not None

    def ranks(self, text: str | Turn, above: str | Turn) -> bool:
        """Whether the text came back, and the other stands lower or did not come back."""
        return outranks(self.rank(text), self.rank(above))
