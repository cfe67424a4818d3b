"""What a summary says of the model calls that came through the gateway."""

from collections.abc import Iterator
from typing import Literal

import msgspec

from pytest_memorybench.storage.manifest import ResultRecord

Pace = Literal["live", "replayed", "partly replayed"]

_NONE_CAME = (
    "No model call came through the gateway, so nothing was recorded or replayed. Let the provider's client read "
    "OPENAI_BASE_URL and OPENAI_API_KEY, or ANTHROPIC_BASE_URL and ANTHROPIC_API_KEY. For a server of its own, pass "
    "--mb-gateway and point the server there. For a built-in provider, set its option llm."
)
_SOME_BYPASSED = (
    "Some of the provider's model calls went round the gateway. They were not recorded, so every run pays for them, "
    "and none is gated as deterministic."
)


class CallTotals(msgspec.Struct, frozen=True, omit_defaults=True):
    """A result's model calls through the gateway, summed over its histories."""

    replayed: int
    paid: int
    untied: int
    # Other calls are known to have gone round the gateway.
    bypassed: bool = False


def call_totals(record: ResultRecord) -> CallTotals | None:
    """None without --mb-recordings."""
    calls = [history.calls for history in record.histories.values() if history.calls]
    # Without recordings, an agent's history has an entry only to keep a failure.
    if all(c.failure and not (c.replayed or c.paid or c.untied) for c in calls):
        return None
    counts = sum(c.replayed for c in calls), sum(c.paid for c in calls), sum(c.untied for c in calls)
    return CallTotals(*counts, any(c.bypassed for c in calls))


def pace_of(totals: CallTotals | None) -> Pace:
    """Whether the provider's timings hold the time that its model takes."""
    if totals is None or not totals.replayed:
        return "live"
    return "partly replayed" if totals.paid or totals.bypassed else "replayed"


def warnings_about(record: ResultRecord) -> Iterator[str]:
    if caveat := record.system.details.get("caveat"):
        yield str(caveat)
    if (totals := call_totals(record)) and record.status == "complete":
        if not (totals.replayed or totals.paid or totals.untied):
            yield _NONE_CAME
        elif totals.bypassed:
            yield _SOME_BYPASSED
