"""What the kinds of chat model have in common."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pytest_memorybench.models import tokens
from pytest_memorybench.models.calls import Meter
from pytest_memorybench.models.served import ServedModel

# A reply that is cut off gets no more than this, unless `max-tokens` is set: many hosted models refuse more.
MOST_ROOM = 8192


@dataclass(frozen=True)
class Prompt:
    system: str
    user: str
    # Tells apart the votes of one judge.
    draw: int = 0
    schema: Mapping[str, Any] | None = None

    @property
    def text(self) -> str:
        return f"{self.system}\n\n{self.user}" if self.system else self.user

    @property
    def messages(self) -> list[dict[str, str]]:
        system = [{"role": "system", "content": self.system}] if self.system else []
        return [*system, {"role": "user", "content": self.user}]


@dataclass(frozen=True)
class Draft:
    """A reply that is yet to be checked."""

    text: str
    cut_off: bool = False
    seconds: float = 0.0


class Backend:
    # The settings of a model's table that this kind has no use for.
    unsupported: tuple[str, ...] = ()
    # How often a reply that is malformed is asked for.
    tries = 3

    def __init__(self, meter: Meter, served: ServedModel | None = None) -> None:
        self.meter, self.spec = meter, meter.spec
        self.served = served or ServedModel(meter)
        # How requests had to differ from the usual ones.
        self.adapted: set[str] = set()

    @property
    def repeats_itself(self) -> bool:
        """Whether the same request always gets the same reply."""
        return False

    def draft(self, prompt: Prompt, max_tokens: int) -> Draft:
        """Ask once, on the run's budget."""
        raise NotImplementedError

    def limits(self, max_tokens: int, *, thinks: bool) -> list[int]:
        """The limits that a reply is given, one after another, while it is cut off."""
        return [max_tokens, max(8 * max_tokens, 1024), MOST_ROOM]

    def room(self, prompt: Prompt) -> float:
        """The tokens that are surely left for a reply, by the setting `context-window`."""
        window = self.meter.terms.context_window
        return float("inf") if window is None else window - tokens.cautious(prompt.text)

    def require_room(self, prompt: Prompt) -> None:
        """Raise `PromptTooLong` if the prompt is sure not to fit the server's window."""

    def may_cut(self, prompt: Prompt) -> bool:
        """Whether the server might drop part of this prompt without an error."""
        return False
