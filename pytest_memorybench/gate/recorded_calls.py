"""What a summary says of the model calls that came through the gateway."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from pytest_memorybench.storage.manifest import ResultRecord

Pace = Literal["live", "replayed", "partly replayed"]

_NONE_CAME = (
    "No model call came through the gateway, so nothing was recorded or replayed. Let the provider's client read "
    "OPENAI_BASE_URL and OPENAI_API_KEY, or ANTHROPIC_BASE_URL and ANTHROPIC_API_KEY. For a server of its own, pass "
    "--mb-gateway and point the server there. For a built-in provider, set its option llm."
)


@dataclass(frozen=True)
class CallTotals:
    replayed: int
    paid: int
    untied: int


def call_totals(record: ResultRecord) -> CallTotals | None:
    """None without --mb-recordings."""
    calls = [history.calls for history in record.histories.values() if history.calls]
    if not calls:
        return None
    return CallTotals(sum(c.replayed for c in calls), sum(c.paid for c in calls), sum(c.untied for c in calls))


def pace_of(totals: CallTotals | None) -> Pace:
    """Whether the provider's timings hold the time that its model takes."""
    if totals is None or not totals.replayed:
        return "live"
    return "partly replayed" if totals.paid else "replayed"


def warnings_about(record: ResultRecord) -> Iterator[str]:
    if caveat := record.system.details.get("caveat"):
        yield str(caveat)
    if call_totals(record) == CallTotals(0, 0, 0) and record.status == "complete":
        yield _NONE_CAME
