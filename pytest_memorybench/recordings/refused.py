"""A model server's refusal, in the form in which the caller gets it and a recording keeps it."""

import re
from typing import Any

from pytest_memorybench.core.errors import ModelError
from pytest_memorybench.recordings import wire
from pytest_memorybench.support.decoding import json_or_raw
from pytest_memorybench.support.secrets import redact

_STATUS = "mb:refused"
_CODE = re.compile(r"[\w.\[\]-]{1,80}")
_CODED_FIELDS = ("type", "code", "param", "details")
_LONGEST_MESSAGE = 1000
# These blame the request, so another form of it may succeed.
_OF_THE_REQUEST = (400, 404, 409, 413, 422)


class Refused(ModelError):
    """The server's status and its error object. `cause` is what the run reports, unless the system recovers."""

    def __init__(self, status: int, error: dict[str, Any], cause: Exception) -> None:
        super().__init__(str(cause))
        self.status, self.error, self.cause = status, error, cause

    @classmethod
    def of(cls, status: int, body: str, cause: Exception) -> "Refused":
        said = json_or_raw(body)
        said = said.get("error", said) if isinstance(said, dict) else said
        error = said if isinstance(said, dict) else {"message": said}
        kept = {name: _codes(error[name]) for name in _CODED_FIELDS if name in error}
        # The refusal of a key may quote a part of it, which `redact` would not find.
        if status in _OF_THE_REQUEST and isinstance(message := error.get("message"), str):
            kept["message"] = redact(message)[:_LONGEST_MESSAGE]
        return cls(status, kept, cause)

    @classmethod
    def stored_in(cls, reply: wire.Reply) -> "Refused | None":
        if not isinstance(reply, dict) or _STATUS not in reply:
            return None
        cause = f"The server refused a request with HTTP {reply[_STATUS]} when it was recorded, and so does the replay."
        return cls(reply[_STATUS], reply["error"], ModelError(cause))

    @property
    def blames_the_request(self) -> bool:
        return self.status in _OF_THE_REQUEST

    def is_an_answer_to(self, request: wire.ModelRequest) -> bool:
        """That a thing does not exist is no failure, where the system only looks it up or deletes it."""
        return self.status == 404 and request.method != "POST"

    def to_store(self, request: wire.ModelRequest) -> wire.Reply:
        """Without a message that quotes the request."""
        asked = " ".join(re.findall(r"\w+", " ".join(text for _, text in wire.texts_in(request.body))))
        words = re.findall(r"\w+", self.error.get("message", ""))
        quotes = any(" ".join(words[start : start + 3]) in asked for start in range(len(words) - 2))
        return {_STATUS: self.status, "error": {n: v for n, v in self.error.items() if n != "message" or not quotes}}


def _codes(value: Any) -> Any:
    """The value without any free text."""
    if isinstance(value, dict):
        return {name: _codes(item) for name, item in value.items() if _codes(name)}
    if isinstance(value, list):
        return list(map(_codes, value))
    return None if isinstance(value, str) and not (_CODE.fullmatch(value) and redact(value) == value) else value
