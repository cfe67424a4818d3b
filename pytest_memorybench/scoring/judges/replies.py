"""Reading a model judge's reply. One without a clear verdict raises `UnusableReply`, and is asked for again."""

import json
import re
from collections.abc import Sequence
from typing import Any

from pytest_memorybench.models.base import UnusableReply

_YES = ("correct", "yes", "right", "true")
_NO = ("incorrect", "not correct", "no", "wrong", "false")
_WORD = "|".join(_NO + _YES)
_NUMBER = r"\d{1,4}(?:\.\d{1,4})?"
_MARKUP = re.compile(r"[*_`#\"'{}\[\]]")


def reply_schema(name: str, values: Sequence[str | float]) -> dict[str, Any]:
    """The JSON schema of a judge's reply. The reason comes first, so that the verdict can follow from it."""
    kind = "string" if isinstance(values[0], str) else "number"
    return {
        "type": "object",
        "properties": {"reason": {"type": "string"}, name: {"type": kind, "enum": list(values)}},
        "required": ["reason", name],
        "additionalProperties": False,
    }


def read_reason(reply: str) -> str:
    reason = _as_object(reply).get("reason")
    return (reason if isinstance(reason, str) and reason.strip() else reply).strip()


def read_verdict(reply: str) -> bool:
    return _conclusion(reply, "verdict|label", _WORD) in _YES


def read_score(reply: str) -> float:
    score = float(_conclusion(reply, "score", _NUMBER))
    if score not in (0, 0.5, 1):
        raise UnusableReply("the judge's score is not 0, 0.5 or 1")
    return score


def read_event(reply: str, events: int) -> int | None:
    """The index of the event that the judge chose."""
    number = int(float(_conclusion(reply, "event", r"\d{1,4}(?:\.0)?")))
    if number > events:
        raise UnusableReply("the judge chose an event that is not in the list")
    return number - 1 if number else None


def _as_object(reply: str) -> dict[str, Any]:
    """The reply as a JSON object, with its names in lower case. Empty if it is none."""
    try:
        data = json.loads(re.sub(r"\A\s*```\w*|```\s*\Z", "", reply), strict=False)
    except (ValueError, RecursionError):
        return {}
    return {name.lower(): value for name, value in data.items()} if isinstance(data, dict) else {}


def _conclusion(reply: str, label: str, value: str) -> str:
    """The labelled value that ends the reply; else the only labelled value; else a line that is just a value."""
    if fields := [str(field) for name, field in _as_object(reply).items() if re.fullmatch(label, name)]:
        # The field alone decides: the reason beside it may quote the graded reply.
        reply = "\n".join(fields)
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
