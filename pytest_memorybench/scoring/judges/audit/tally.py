"""Counting a judge's mistakes."""

from collections.abc import Iterable
from dataclasses import dataclass

from pytest_memorybench.scoring.judges.audit.cases import Case
from pytest_memorybench.scoring.judges.base import Verdict


@dataclass(frozen=True)
class Audited:
    case: Case
    # One for each pass that reached a verdict.
    verdicts: tuple[Verdict, ...]

    @property
    def mistakes(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.correct != self.case.correct]


@dataclass(frozen=True)
class Share:
    count: int
    total: int

    def __str__(self) -> str:
        return f"{self.count / self.total:.1%} ({self.count}/{self.total})" if self.total else "-"


def mistakes(results: Iterable[Audited], *, on_correct: bool) -> Share:
    """False rejects or false accepts, among the verdicts of all passes."""
    chosen = [result for result in results if result.case.correct == on_correct]
    return Share(sum(len(result.mistakes) for result in chosen), sum(len(result.verdicts) for result in chosen))


def flips(results: Iterable[Audited]) -> Share:
    """The cases whose verdict changed, among those that were judged more than once."""
    repeated = [result for result in results if len(result.verdicts) > 1]
    return Share(sum(0 < len(result.mistakes) < len(result.verdicts) for result in repeated), len(repeated))
