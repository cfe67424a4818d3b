"""What a model server's refusal means: wait, stop the run, or give up this one request."""

import json
import re
from dataclasses import replace

from pytest_memorybench.models.calls import RATE_LIMITED, SERVER_FAULT, Failed, Fatal, quoted
from pytest_memorybench.models.spec import Endpoint
from pytest_memorybench.support.retries import TransientError

_UNAVAILABLE = replace(SERVER_FAULT, tries=20, longest_pause=4, longest_wait=600)
LOADING = replace(_UNAVAILABLE, tries=200)

_NO_CREDIT = re.compile(r"insufficient_quota|credit.balance|billing_hard_limit|insufficient (credit|balance)", re.I)
# Some services give a rate limit the code of a spent quota.
_A_RATE = re.compile(r"(\bper|\ba|each|/).?(min|sec)|\b[TR]PM\b|token-limit|allocated quota|(try again|retry) in", re.I)
_BAD_KEY = re.compile(r"invalid_api_key|api.key.(is.)?(not valid|invalid)", re.I)
_MODEL_GONE = re.compile(
    r"model_(not_found|decommissioned|deprecated)|not_found_error.{0,20}model: "
    r"|\bmodel \S+ (does not exist|(has been|was|is) (deprecated|retired|shut down|decommissioned))",
    re.I,
)
_MODERATED = re.compile(r"moderation|flagged|content.(policy|filter|management)", re.I)
_IS_LOADING = re.compile(r"\bloading\b|warming up|starting up", re.I)
_TOO_LONG = re.compile(
    r"context.(length|window|size)|(prompt|input|text)[^.]{0,60}too (long|large)|too many (input )?tokens"
    r"|max(imum)?.(model|input|sequence).len|input token count|(less|fewer) than \d+ tokens|token limit|input length",
    re.I,
)
_WINDOW = re.compile(
    r"(?:maximum (?:context|model) length (?:is|of)|\"n_ctx\":|context length of only|tokens >"
    r"|maximum number of tokens allowed|available context size) ?\(?(\d{3,8})",
    re.I,
)
_LIMIT = r"max_(completion_|output_|new_)?tokens"
_LIMIT_REACHED = re.compile(rf"({_LIMIT}|output limit)[^.]{{0,40}} was reached", re.I)
_LIMIT_TOO_HIGH = re.compile(
    rf"{_LIMIT}.{{0,80}}?(too (large|high|big)|at most|less than|<=| > |exceed|above|range|maximum)", re.I | re.S
)
_NAME_ANOTHER = (
    " If the model has been shut down, name another, such as openai:gpt-6-luna, in its place: in --mb-answerer, "
    "--mb-judge, --mb-option llm=... or your system's own settings."
)


class Rejected(Failed):
    """The server refuses this very request. `said` is for finding out why, and is not to be shown."""

    def __init__(self, cause: str, body: str) -> None:
        super().__init__(cause)
        # Further on, a refusal may repeat the prompt, which can speak of anything.
        self.said = said = body[:1000]
        self.too_long = bool(_TOO_LONG.search(said))
        self.limit_reached = bool(_LIMIT_REACHED.search(said))
        self.limit_too_high = bool(_LIMIT_TOO_HIGH.search(said))
        self.moderated = bool(_MODERATED.search(said))
        told = _WINDOW.search(said)
        self.window = int(told[1]) if told and self.too_long else None


def refusal(status: int, body: str, wait: float | None, endpoint: Endpoint) -> Exception:
    """A `Failed`, or a `TransientError` that holds one."""
    said = f"HTTP {status} {quoted(_message(body))}"
    start = body[:600]
    if status == 402 or _NO_CREDIT.search(start):
        spent = Fatal(f"the quota is spent ({said}). Add credit, then resume the run.")
        return TransientError(spent, RATE_LIMITED, wait, said) if status == 429 and _A_RATE.search(start) else spent
    if status == 401 or _BAD_KEY.search(start) or (status == 403 and not _MODERATED.search(start)):
        return Fatal(f"{endpoint.url} refused the key ({said}). Check {endpoint.key_variable}.")
    gone = status in (400, 404, 410) and lacks_model(start)
    if gone or status in (404, 405, 410) or status < 400:
        advice = f"Check the name and the base URL.{_NAME_ANOTHER if gone or status == 410 else ''}"
        return Fatal(f"{endpoint.url} does not serve this model ({said}). {advice}")
    if status == 429:
        return TransientError(Failed(f"rate limit: {said}"), RATE_LIMITED, wait)
    if status == 503 and _IS_LOADING.search(start):
        return TransientError(Fatal(f"the server is still loading its model: {said}"), LOADING, wait)
    # llama.cpp takes the blame for an input that is too long, or a format that it does not know.
    if status in (408, 409) or (status >= 500 and not _TOO_LONG.search(start) and "response_format" not in start):
        return TransientError(Failed(said), _UNAVAILABLE if status == 503 else SERVER_FAULT, wait)
    return Rejected(f"the request was refused: {said}", body)


def lacks_model(said: str) -> bool:
    """Whether a refusal says that the model is unknown or has been shut down."""
    return bool(_MODEL_GONE.search(said))


def _message(body: str) -> str:
    try:
        return str(json.loads(body)["error"]["message"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return body
