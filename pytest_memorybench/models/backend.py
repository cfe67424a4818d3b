"""What the kinds of chat model have in common."""

from __future__ import annotations

from dataclasses import dataclass

from pytest_memorybench.models import calls, tokens
from pytest_memorybench.models.spec import Spec


@dataclass(frozen=True)
class Prompt:
    system: str
    user: str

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
    # Whether the same request always gets the same reply, so that repeating it is of no use.
    repeats_itself = False
    # The multiples of `max_tokens` that a reply is given, one after another, while it is cut off.
    growth: tuple[int, ...] = (1, 8, 32)

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        # How requests had to differ from the usual ones.
        self.adapted: set[str] = set()

    def draft(self, prompt: Prompt, max_tokens: int) -> Draft:
        """Ask once, on the run's budget."""
        raise NotImplementedError

    def room(self, prompt: Prompt) -> float:
        """The tokens that are left for a reply."""
        window = calls.terms(self.spec).context_window
        return float("inf") if window is None else window - tokens.cautious(prompt.text)
