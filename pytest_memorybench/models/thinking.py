"""Telling a model's answer from the thinking that it writes around it."""

import re

_NAMES = "think|thinking|thought|thoughts|reasoning|reflection|scratchpad|inner_monologue|seed:think"
_MARK = re.compile(
    rf"(?P<opens><(?:{_NAMES})>|\[THINK(?:ING)?\]|◁think▷|<\|(?:begin_of_thought|START_THINKING)\|>"
    r"|<\|channel\|>analysis|<\|channel>thought)"
    rf"|</(?:{_NAMES})>|\[/THINK(?:ING)?\]|◁/think▷|<\|(?:end_of_thought|END_THINKING)\|>"
    r"|<\|channel\|>final<\|message\|>|<channel\|>",
    re.IGNORECASE,
)
# What the same models put around the answer itself.
_ANSWER_MARK = re.compile(r"</?answer>|<\|(?:(?:begin|end)_of_solution|(?:START|END)_RESPONSE|return|end)\|>")


def is_mark(token: str) -> bool:
    """Whether a token opens or closes thinking."""
    return bool(_MARK.fullmatch(token))


def without_thinking(reply: str) -> str:
    """The final answer alone. It is empty where the reply ends before its thinking does."""
    kept: list[str] = []
    opening, end = None, 0
    for mark in _MARK.finditer(reply):
        if mark["opens"]:
            opening = opening or mark
        else:
            # Some chat templates open the block themselves, so that the reply only closes it.
            kept = [*kept, reply[end : opening.start()]] if opening else []
            opening, end = None, mark.end()
    rest = reply[end:]
    # A mark that is never closed, in the middle of a line, is a word of the answer.
    if opening and not reply[end : opening.start()].rpartition("\n")[2].strip():
        rest = reply[end : opening.start()]
    answer = " ".join(part.strip() for part in (*kept, rest) if part.strip())
    return _ANSWER_MARK.sub("", answer).strip() if end else answer
