"""Reading a model judge's reply. One without a clear verdict raises `UnusableReply`, and is asked for again."""

import json
import re
from collections.abc import Sequence
from typing import Any

from pytest_memorybench.models.base import UnusableReply
from pytest_memorybench.scoring.judges.characters import plain

_YES = ("correct", "yes", "right", "true")
_NO = ("incorrect", "not correct", "no", "wrong", "false")
_WORD = "|".join(_NO + _YES)
_NUMBER = r"\d{1,4}(?:\.\d{1,4})?"
_MARKUP = re.compile(r"[*_`#\"'{}\[\]\u3010\u3011]")
_QUOTING = r"(?:say|state|claim|contain|include|read|write|quote)s|said|wrote|end(?:s|ed|ing) (?:with|in)"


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
    reason = dict(_fields(reply)).get("reason")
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


def _fields(reply: str) -> list[tuple[str, Any]]:
    """The reply as a JSON object's names, in lower case, and values. Empty if it is none."""
    try:
        data = json.loads(re.sub(r"\A\s*```\w*|```\s*\Z", "", reply), strict=False, object_pairs_hook=tuple)
    except (ValueError, RecursionError):
        return []
    return [(plain(name).lower(), value) for name, value in data] if isinstance(data, tuple) else []


def _conclusion(reply: str, label: str, value: str) -> str:
    """The value that ends the reply, starts a line or fills one, if the reply gives no other value beside it."""
    pairs = _fields(reply) or _fields(plain(reply))
    if fields := [str(field) for name, field in pairs if re.fullmatch(label, name)]:
        # The field alone decides: the reason beside it may quote the graded reply.
        reply = "\n".join(fields)
    text = _MARKUP.sub("", _unquoted(plain(reply).lower().replace("\u3002", "."), label, value)).strip()
    labelled = rf"\b(?:{label})(?: is:?| ?[:=])\s*({value})"
    # "Verdict: CORRECT or Verdict: INCORRECT" is the instruction, echoed.
    if not re.search(rf"{labelled}(?: if [^,\n]{{0,60}})?,? ?(?:or|/) ?(?:(?:{label}): ?)?(?:{value})\b", text):
        alone = re.findall(rf"^[ \t]*({value})[.!]?[ \t]*$", text, re.MULTILINE)
        # Only at the start of a line: further in, the judge may be quoting the reply that it grades.
        leading = re.findall(rf"^[ \t]*{labelled}(?:[ \t]*$|[.!,;] | [-(\u2013\u2014])", text, re.MULTILINE)
        found = re.findall(rf"{labelled}[.!]?\Z", text) or leading or alone
        # Of two that differ, either may be the graded reply's.
        rivals = re.findall(rf"\b(?:{label}) ?[:=]\s*({value})\b", text) + leading + alone
        rivals += re.findall(r"(?:\A|\bverdict is )(incorrect|correct|wrong)[.:,]", text) if value == _WORD else []
        if found and len({_meaning(each) for each in found + rivals}) == 1:
            return str(found[0])
    raise UnusableReply("the judge gave no clear verdict")


def _unquoted(text: str, label: str, value: str) -> str:
    """The text without the verdicts that it quotes, which are the graded reply's own claim, or the instruction."""
    verdict = rf"(?:{label})[\"']? ?: ?[\"']?(?:{value})"
    in_a_sentence = rf"(?<=\w)[:,]? [\"'](?:{label}): ?(?:{value})"
    introduced = rf"\b(?:{_QUOTING}):?\s{{1,4}}(?:```\w*\s)?[\"'`{{\s]{{0,8}}{verdict}"
    return re.sub(rf"{in_a_sentence}|{introduced}|^ ?>.*{verdict}", " ", text, flags=re.MULTILINE)


def _meaning(value: str) -> float:
    return float(value) if value[0].isdigit() else float(value in _YES)
