"""What a scenario's search returned."""

from collections.abc import Sequence

from pytest_memorybench.core.types import Memory, Turn
from pytest_memorybench.scoring.hits import Hit, holds
from pytest_memorybench.scoring.ranks import first_rank, outranks
from pytest_memorybench.scoring.wording import words_of
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.secrets import redact
from pytest_memorybench.support.text import one_line


class Recalled:
    """The `memories` that a search returned, best first. A text matches as whole words, however they are written."""

    def __init__(self, query: str, memories: Sequence[Memory]) -> None:
        self.memories = list(memories)
        self._query = query

    def __repr__(self) -> str:
        return f"<{len(self.memories)} recalled for {one_line(redact(self._query), 60)!r}>"

    def rank(self, text: str | Turn) -> int | None:
        """The place, from 1, of the first memory that holds the text. None if none does."""
        wanted = text.text if isinstance(text, Turn) else text
        if not isinstance(wanted, str) or not words_of(wanted):
            raise UsageError(f"Look for a text that has a word in it, not {wanted!r}.")
        return first_rank(self.memories, lambda memory: holds(Hit(memory.text), wanted))

    def has(self, text: str | Turn) -> bool:
        """Whether any memory holds the text."""
        return self.rank(text) is not None

    def ranks(self, text: str | Turn, above: str | Turn) -> bool:
        """Whether the text came back, and the other stands lower or did not come back."""
        return outranks(self.rank(text), self.rank(above))
