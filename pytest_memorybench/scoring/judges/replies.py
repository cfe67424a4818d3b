"""Reading a model judge's reply. One without a clear verdict raises `UnusableReply`, and is asked for again."""

import re

from pytest_memorybench.models.base import UnusableReply

_YES = ("correct", "yes", "right", "true")
_NO = ("incorrect", "not correct", "no", "wrong", "false")
_WORD = "|".join(_NO + _YES)
_NUMBER = r"\d{1,4}(?:\.\d{1,4})?"
_MARKUP = re.compile(r"[*_`#\"'{}\[\]]")


def read_verdict(reply: str) -> bool:
    return _conclusion(reply, "verdict|label", _WORD) in _YES


def read_score(reply: str) -> float:
    score = float(_conclusion(reply, "score", _NUMBER))
    if score not in (0, 0.5, 1):
        raise UnusableReply("the judge's score is not 0, 0.5 or 1")
    return score


def read_event(reply: str, events: int) -> int | None:
    """The index of the event that the judge chose."""
    number = int(_conclusion(reply, "event", r"\d{1,4}"))
    if number > events:
        raise UnusableReply("the judge chose an event that is not in the list")
    return number - 1 if number else None


def _conclusion(reply: str, label: str, value: str) -> str:
    """The labelled value that ends the reply; else the only labelled value; else a line that is just a value."""
    # In quotes within a sentence, it is the graded reply's own claim, or the instruction.
    unquoted = re.sub(rf"(?<=\w)[:,]? [\"'\u201c](?:{label}): ?(?:{value})", " ", reply.lower())
    text = _MARKUP.sub("", unquoted).strip()
    labelled = rf"\b(?:{label})(?: is:?| ?[:=])\s*({value})"
    # "Verdict: CORRECT or Verdict: INCORRECT" is the instruction, echoed.
    if not re.search(rf"{labelled}(?: if [^,\n]{{0,60}})?,? ?(?:or|/) ?(?:(?:{label}): ?)?(?:{value})\b", text):
        if last := re.search(rf"{labelled}[.!]?\Z", text):
            return last[1]
        # Only at the start of a line: further in, the judge may be quoting the reply that it grades.
        found = set(re.findall(rf"^[ \t]*{labelled}(?:[ \t]*$|[.!,;] | [-(\u2013\u2014])", text, re.MULTILINE))
        found = found or set(re.findall(rf"^[ \t]*({value})[.!]?[ \t]*$", text, re.MULTILINE))
        if len(found) == 1:
            return str(found.pop())
    raise UnusableReply("the judge gave no clear verdict")
