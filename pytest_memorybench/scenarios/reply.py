"""What a scenario's `ask` returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NoReturn

from pytest_memorybench.core.types import Memory, ToolCall, Turn
from pytest_memorybench.scenarios.recalled import Recalled
from pytest_memorybench.scoring.hits import Hit, holds
from pytest_memorybench.scoring.wording import words_of
from pytest_memorybench.support.credentials import masked
from pytest_memorybench.support.text import one_line


@dataclass(frozen=True, repr=False)
class Satisfied:
    """A judge's verdict on one criterion. It is true or false, and a failed assertion shows its reason."""

    met: bool
    reason: str

    def __bool__(self) -> bool:
        return self.met

    def __repr__(self) -> str:
        return f"<{'met' if self.met else 'not met'}: {one_line(self.reason, 200)}>"


@dataclass(frozen=True, repr=False)
class ScenarioReply:
    """A reply's `text`, its tool `calls`, and what its model `saw`. Reading what is not known skips the test."""

    text: str
    # Each is the reason why it is not known, where that is so.
    _calls: Sequence[ToolCall] | str
    _saw: Recalled | str
    _judge: Callable[[str], Satisfied]
    _skip: Callable[[str], NoReturn]

    def __repr__(self) -> str:
        return f"<reply {one_line(masked(self.text), 100)!r}>"

    @property
    def calls(self) -> list[ToolCall]:
        return self._skip(self._calls) if isinstance(self._calls, str) else list(self._calls)

    @property
    def saw(self) -> Recalled:
        """What the model was shown, apart from the message itself."""
        return self._skip(self._saw) if isinstance(self._saw, str) else self._saw

    def has(self, text: str | Turn) -> bool:
        """Whether the reply holds the text, as whole words in any case and punctuation."""
        return Recalled("", [Memory(self.text)]).has(text)

    def called(self, name: str, /, **arguments: object) -> bool:
        """Whether a call has this name and at least these arguments. A text is matched as by `has`."""
        return any(call.name == name and _matches(call.arguments, arguments) for call in self.calls)

    def satisfies(self, criterion: str) -> Satisfied:
        """Whether a model judge finds the criterion fully met. Without such a judge, the test is skipped."""
        return self._judge(criterion)


def _matches(given: object, wanted: object) -> bool:
    if isinstance(wanted, str):
        is_text = isinstance(given, str | int | float)
        return holds(Hit(str(given)), wanted) if is_text and words_of(wanted) else given == wanted
    if isinstance(wanted, Mapping):
        return isinstance(given, Mapping) and all(key in given and _matches(given[key], wanted[key]) for key in wanted)
    if isinstance(wanted, list | tuple):
        return isinstance(given, list) and len(given) == len(wanted) and all(map(_matches, given, wanted))
    return given == wanted and isinstance(given, bool) == isinstance(wanted, bool)
