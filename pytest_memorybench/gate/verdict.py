"""What the gate says of a run."""

from dataclasses import dataclass

PASS = "pass"
IMPROVED = "improved"
INCONCLUSIVE = "inconclusive"
NO_BASELINE = "no-baseline"
UPDATED = "updated"
REGRESSION = "regression"
INCOMPARABLE = "incomparable"
INCOMPLETE = "incomplete"
SKIPPED = "skipped"


@dataclass(frozen=True)
class Finding:
    """One metric in one slice, over the questions that have it on both sides."""

    slice: str
    metric: str
    baseline: float
    value: float
    delta: float
    n: int
    # `pass`, `improved`, `inconclusive` or `regression`.
    verdict: str
    # One-sided and adjusted for all the run's tests: hold it against 0.05. None where no test had a say.
    p_value: float | None
    # Ids of the questions that did worse, and better.
    lost: tuple[str, ...]
    won: tuple[str, ...]


@dataclass(frozen=True)
class Verdict:
    verdict: str
    # Whether the run is to exit with 1.
    failed: bool
    findings: tuple[Finding, ...] = ()
    # Finished sentences, as plain text.
    messages: tuple[str, ...] = ()
