"""The texts that a provider declares all its users to share, such as a product's FAQ."""

from collections.abc import Sequence

from pytest_memorybench.core.types import Memory, Session, Turn
from pytest_memorybench.scoring.tracing import Tracer
from pytest_memorybench.scoring.wording import sentences_of


class SharedTexts:
    """They support a memory as the history does, but cover none of its turns."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = tuple(texts)
        # Each text is traced as a session, and each of its lines as a turn.
        self._tracer = Tracer([_as_session(str(number), text) for number, text in enumerate(texts)])

    def support(self, text: str, history: Tracer) -> bool:
        """Whether they bear out this memory, or each of its sentences that the history does not."""

        def is_shared(part: str) -> bool:
            return self._tracer.trace(Memory(part)).supported

        return is_shared(text) or all(
            is_shared(sentence) or history.trace(Memory(sentence)).supported for sentence in sentences_of(text)
        )


def _as_session(name: str, text: str) -> Session:
    lines = filter(str.strip, text.splitlines())
    return Session(name, None, tuple(Turn(f"{name}:{place}", "", "user", line) for place, line in enumerate(lines)))
