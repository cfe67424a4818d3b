"""Whether a prompt and its reply fitted the server's window. Some servers drop what does not fit, without a word."""

from collections.abc import Callable
from typing import Literal, TypeVar

from pytest_memorybench.models import tokens
from pytest_memorybench.models.base import PromptTooLong
from pytest_memorybench.models.completions import Completion
from pytest_memorybench.models.discovery import ServerFacts

T = TypeVar("T")

# Servers keep a few tokens of the window for themselves.
_SLACK = 4
# A smaller count that is not a usual window is a placeholder, or what was not in the server's cache.
_SMALLEST_ODD_WINDOW = 1000


def too_long(model: str, cause: str, window: int | None) -> PromptTooLong:
    return PromptTooLong(
        f"{model}: {cause}. Give the server a larger window (llama.cpp: -c, which its slots share; "
        "Ollama: OLLAMA_CONTEXT_LENGTH or num_ctx) and resume the run, or use a model with a larger one.",
        window,
    )


def refitting(ask: Callable[[int | None], T]) -> T:
    """Call `ask` with no window and, if its prompt proves too long, again with the server's.

    Tokens are counted cautiously, so fitting every prompt at once would cut many that the server can read whole.
    """
    try:
        return ask(None)
    except PromptTooLong as error:
        if error.window is None:
            advice = "To have contexts cut to fit instead, set context-window in the model's table and start a new run."
            raise PromptTooLong(f"{error} {advice}", None) from None
        return ask(error.window)


def tokens_read(text: str, reply: Completion) -> int | None:
    read = reply.usage.input_tokens
    return read + reply.cached_tokens if read is not None and read < tokens.at_least(text) else read


def was_read_whole(text: str, reply: Completion, facts: ServerFacts) -> Literal["yes", "no", "unsure"]:
    """Unsure where the count is low, but not that of a window: the server may not count a prefix that it had kept."""
    read = tokens_read(text, reply)
    if read is None or (facts.window and tokens.cautious(text) < facts.window and read < facts.window - _SLACK):
        return "yes"
    if facts.window and facts.truncates and read >= facts.window - _SLACK:
        return "no"
    if read >= (least := tokens.at_least(text)):
        return "yes"
    if _is_usual_window(read):
        return "no"
    return "unsure" if _SMALLEST_ODD_WINDOW <= read < 0.75 * least else "yes"


def filled_by(reply: Completion, limit: int | None, facts: ServerFacts) -> int | None:
    """The window, if the reply ran into its end: it was cut off there, or the server dropped the prompt to go on."""
    read, written = reply.usage.input_tokens, reply.usage.output_tokens
    if read is None or written is None:
        return None
    if reply.ending != "cut off":
        return facts.window if facts.window and facts.truncates and read + written > facts.window else None
    if facts.window:
        return facts.window if read + written >= facts.window - _SLACK else None
    return read + written if written < (limit or written + 1) and _is_usual_window(read + written) else None


def _is_usual_window(size: int) -> bool:
    return size > 256 and (size + 1) % 512 <= 2
