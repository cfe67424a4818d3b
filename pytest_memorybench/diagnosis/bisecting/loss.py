"""What a failing run lost, and which of it to ask again."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pytest_memorybench.core.scored import PASS_RATE
from pytest_memorybench.gate.conclude import measured
from pytest_memorybench.gate.summary import read_summary
from pytest_memorybench.gate.verdict import Finding, Verdict
from pytest_memorybench.scoring.metrics import metric_named
from pytest_memorybench.storage.manifest import ResultRecord
from pytest_memorybench.storage.saved import SavedRun

# A question's id, and a metric in which it did worse.
Signal = tuple[str, str]
Values = dict[Signal, float]

# How many lost questions to ask at first, and where those do not decide. No more histories are ingested than it takes.
_FEW, _MANY = 3, 16
_MOST_HISTORIES = 8


@dataclass(frozen=True)
class Selection:
    histories: tuple[str, ...]
    signals: tuple[Signal, ...]

    @property
    def questions(self) -> list[str]:
        return list(dict.fromkeys(question for question, _ in self.signals))


class ResultLoss:
    """Of one result. Where it regressed in several ways, it holds the kind that is cheapest and clearest to measure."""

    def __init__(self, run: SavedRun, record: ResultRecord, findings: Sequence[Finding]) -> None:
        self.run, self.record = run, record
        self.rows = {row.id: row for row in run.rows_of(record)}
        regressions = [finding for finding in findings if finding.verdict in (Verdict.REGRESSION, Verdict.ACCEPTED)]
        self.regressed = bool(regressions)
        lost = {(key, each.metric) for each in regressions or findings for key in each.lost if key in self.rows}
        kind = min((self._kind(metric) for _, metric in lost), default=(False, False, False))
        self.needs_answers = kind[0]
        self.signals = sorted(signal for signal in lost if self._kind(signal[1]) == kind)
        self.few, self.many = self._select(_FEW), self._select(_MANY)

    def _kind(self, metric: str) -> tuple[bool, bool, bool]:
        definition = metric_named(metric)
        uses_answer = definition.stage == "answer" or self.record.tests.get(metric.removeprefix(PASS_RATE), False)
        return uses_answer, definition.is_amount, definition.of_history

    def _select(self, wanted: int) -> Selection:
        histories: list[str] = []
        signals: list[Signal] = []
        # A question that fell in many metrics is less likely to be a small, unrelated move.
        weights = Counter(self.rows[question].history for question, _ in self.signals)
        for history, _ in weights.most_common(_MOST_HISTORIES):
            if len({question for question, _ in signals}) < wanted:
                histories.append(history)
                signals += [signal for signal in self.signals if self.rows[signal[0]].history == history]
        return Selection(tuple(histories), tuple(signals))

    def turns(self, selection: Selection) -> int:
        """How many turns its histories have."""
        sizes = {row.history: row.tracing.turns for row in self.rows.values() if row.tracing}
        return sum(sizes.get(history, 0) for history in selection.histories)


def losses_of(run: SavedRun) -> list[ResultLoss]:
    """Of each result that lost a question, the gravest first."""
    pairs = zip(run.manifest.results, read_summary(run).results, strict=True)
    losses = [ResultLoss(run, record, entry.gate.findings) for record, entry in pairs]
    return sorted((loss for loss in losses if loss.signals), key=lambda loss: (not loss.regressed, -len(loss.signals)))


def values_in(run: SavedRun, record: ResultRecord, signals: Collection[Signal]) -> Values:
    """Those that the run measured, signed so that more is better."""
    result = measured(run, {metric for _, metric in signals}).result(record)
    metrics = {question.id: question.metrics for question in result.questions}
    return {
        (question, metric): metrics[question][metric] * (-1 if metric_named(metric).lower_is_better else 1)
        for question, metric in signals
        if metric in metrics.get(question, ())
    }
