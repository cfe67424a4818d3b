"""`summary.json`: a run's scores, verdicts, latency and cost. Every report is drawn from it."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import msgspec

from pytest_memorybench.core.scored import Result, Status, shown_name
from pytest_memorybench.gate.ages import AgeBand, recall_by_age
from pytest_memorybench.gate.differences import ComparisonRecord
from pytest_memorybench.gate.latency import Latency, latency_of
from pytest_memorybench.gate.losses import LostQuestion, lost_in
from pytest_memorybench.gate.missed import MissedScenario, missed_scenarios
from pytest_memorybench.gate.ranking import Ranking
from pytest_memorybench.gate.recorded_calls import CallTotals, call_totals, warnings_about
from pytest_memorybench.gate.verdict import Decision, Verdict
from pytest_memorybench.gate.warnings import warnings_for
from pytest_memorybench.models.budget import Spend
from pytest_memorybench.scoring.aggregate import Score, aggregate
from pytest_memorybench.scoring.code_checks import official_means
from pytest_memorybench.storage.folder import SUMMARY
from pytest_memorybench.storage.manifest import UNFINISHED, Fingerprint, ResultRecord
from pytest_memorybench.storage.rows import RUN_FORMAT
from pytest_memorybench.storage.saved import SavedRun
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.wording import listed


class QuestionCounts(msgspec.Struct):
    """How many questions the dataset has and the run selected, and how their rows ended."""

    dataset: int
    selected: int
    repeats: int
    ok: int
    errors: int


class ResultSummary(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One provider on one dataset: its scores, verdict, latency and cost."""

    dataset: str
    provider: str
    mode: str = ""
    status: Status
    reason: str | None = None
    questions: QuestionCounts
    gated: list[str]
    # By slice, then metric.
    scores: dict[str, dict[str, Score]]
    # By category, for MemoryCode: `rules_followed`, averaged as its authors do.
    official: dict[str, float] = {}
    gate: Decision
    noise: Mapping[str, Mapping[str, float]]
    latency: Latency
    answers: Fingerprint | None
    # Wrong answers by category, then cause.
    causes: dict[str, dict[str, int]]
    contexts_cut: int
    spending: list[Spend]
    recordings: CallTotals | None = None
    counters: dict[str, float]
    warnings: list[str]
    # By package: where the system was found.
    imported_from: dict[str, str] = {}
    # The gravest first. Read them through `lost_questions`, since a folder of the first release has none here.
    lost: list[LostQuestion] = []
    # Of a failing result: what the lost questions have in common, against those that were kept.
    patterns: list[str] = []
    # Of a failing result with more unsupported memories than its baseline: a few that are most likely new.
    unsupported: list[str] = []
    # Of a failing result whose store got worse: sentences that quote a few of its memories.
    junk: list[str] = []
    # Whether its questions are scored scenarios, and those of them that failed, lost or not.
    of_scenarios: bool = False
    missed: list[MissedScenario] = []
    # Whether it is an agent; and whether it has no search, so that nothing is ranked.
    of_agent: bool = False
    unranked: bool = False
    by_age: list[AgeBand] = []

    @property
    def shown(self) -> str:
        return shown_name(self.provider, self.mode)

    @property
    def lost_questions(self) -> list[LostQuestion]:
        return self.lost or lost_in(self.gate.findings)


class Summary(msgspec.Struct, kw_only=True):
    """The content of `summary.json`."""

    format: int = RUN_FORMAT
    results: list[ResultSummary] = []
    comparisons: list[ComparisonRecord] = []
    rankings: list[Ranking] = []
    notes: list[str] = []
    # Of a failing run that lost questions: what to run next, by purpose. They are printed, and never executed.
    commands: dict[str, str] = {}

    @property
    def failed(self) -> bool:
        return any(result.gate.failed for result in self.results)


def summarize(
    run: SavedRun, record: ResultRecord, result: Result, decision: Decision, baseline: Result | None = None
) -> ResultSummary:
    rows = run.rows_of(record)
    statuses = Counter(row.status for row in rows)
    counters: Counter[str] = Counter()
    for history in record.histories.values():
        counters.update(history.counters)
    causes: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        if row.cause:
            causes[row.category][row.cause] += 1
    joined = [f"This result joins searches from before and after {listed(record.changed_code)} changed."]
    own_warnings = dict.fromkeys([*record.warnings, *joined * bool(record.changed_code)])
    of_scenarios = any(row.state == "played" for row in rows)
    return ResultSummary(
        dataset=record.dataset,
        provider=record.provider,
        mode=result.adapter.mode,
        status=record.status,
        reason=record.reason or None,
        questions=QuestionCounts(
            record.data.total, len(record.questions), run.manifest.repeats, statuses["ok"], statuses["error"]
        ),
        gated=list(result.gated),
        scores=aggregate(result.questions),
        official=official_means(result.questions),
        gate=decision,
        noise=result.noise,
        latency=latency_of(run, record),
        answers=record.answers,
        causes={category: dict(causes[category]) for category in sorted(causes)},
        contexts_cut=sum(row.cut > 0 for row in rows),
        spending=record.spending,
        recordings=call_totals(record),
        counters=dict(counters),
        warnings=[*warnings_for(rows, counters, record.k), *warnings_about(record), *own_warnings],
        imported_from=record.system.imported_from,
        of_scenarios=of_scenarios,
        missed=missed_scenarios(run, record) if of_scenarios else [],
        of_agent=any(row.tracing and row.tracing.of_agent for row in rows),
        unranked=any(row.tracing and row.tracing.unranked for row in rows),
        by_age=recall_by_age(run, record, result, baseline),
    )


def read_summary(run: SavedRun) -> Summary:
    """The run's stored summary. If the run never ended, its results are marked and summarized as incomplete."""
    path, records = run.folder.path / SUMMARY, run.manifest.results
    # A run that is being resumed may still hold its first attempt's summary.
    if run.manifest.ended is None or not run.folder.holds(SUMMARY):
        summary = Summary(notes=run.manifest.notes)
        for record in records:
            record.status, record.reason = "incomplete", record.reason or UNFINISHED
            decision = Decision.of(Verdict.INCOMPLETE, record.reason, "Nothing was gated.")
            summary.results.append(summarize(run, record, run.result(record), decision))
        return summary
    summary = run.folder.read_record(SUMMARY, Summary)
    if [(result.dataset, result.provider) for result in summary.results] != [record.key for record in records]:
        advice = "Restore it from a copy, or run the benchmark again."
        raise UsageError(f"{path} lists other results than the manifest beside it. {advice}")
    return summary
