"""What the gate says of a run."""

from dataclasses import dataclass, replace
from enum import Enum


class Verdict(str, Enum):
    """The outcome for a result, or for one of its scores."""

    PASS = "pass"
    IMPROVED = "improved"
    INCONCLUSIVE = "inconclusive"
    NO_BASELINE = "no-baseline"
    UPDATED = "updated"
    REGRESSION = "regression"
    INCOMPARABLE = "incomparable"
    INCOMPLETE = "incomplete"
    CONTAMINATED = "contaminated"
    SKIPPED = "skipped"
    NOT_GATED = "not-gated"
    # Of a finding: a drop that --mb-accept-drop let pass.
    ACCEPTED = "accepted"
    # Between two different systems, where nothing has regressed or passed.
    BETTER = "better"
    WORSE = "worse"
    TIED = "tied"

    __str__ = str.__str__

    @property
    def always_fails(self) -> bool:
        return self in (Verdict.REGRESSION, Verdict.INCOMPARABLE, Verdict.INCOMPLETE, Verdict.CONTAMINATED)


@dataclass(frozen=True)
class Finding:
    """The change in one metric in one slice, over the questions that have it on both sides."""

    slice: str
    metric: str
    baseline: float
    value: float
    delta: float
    n: int
    verdict: Verdict
    # One-sided and adjusted for all the run's tests: hold it against 0.05. None where no test decided.
    p_value: float | None
    # Ids of the questions that did worse, and better.
    lost: tuple[str, ...]
    won: tuple[str, ...]


@dataclass(frozen=True)
class Decision:
    """A result's verdict, with the findings and the sentences that explain it."""

    verdict: Verdict
    # Whether the run is to exit with 1.
    failed: bool
    findings: tuple[Finding, ...] = ()
    messages: tuple[str, ...] = ()
    # Those of the messages that only put the findings into words, slice by slice.
    moves: tuple[str, ...] = ()

    @classmethod
    def of(cls, verdict: Verdict, *messages: str) -> "Decision":
        return cls(verdict, verdict.always_fails, (), messages)

    @property
    def failed_anyway(self) -> bool:
        """Whether it fails though its verdict alone would not, as under --mb-fail-on."""
        return self.failed and not self.verdict.always_fails

    @property
    def accepted(self) -> bool:
        return any(finding.verdict == Verdict.ACCEPTED for finding in self.findings)

    def adding(self, *messages: str) -> "Decision":
        return replace(self, messages=(*self.messages, *messages))
