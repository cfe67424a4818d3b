"""A result's scores commit by commit, with the gate's verdict on each step."""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pytest_memorybench.core.scored import OVERALL, PASS_RATE, Costs, Result
from pytest_memorybench.gate.assess import assess
from pytest_memorybench.gate.differences import why_unlike
from pytest_memorybench.gate.edits import edits_between
from pytest_memorybench.gate.settings import overriding
from pytest_memorybench.gate.stored import Baseline
from pytest_memorybench.gate.verdict import Finding, Verdict
from pytest_memorybench.scoring.aggregate import slices, values_in
from pytest_memorybench.support.errors import unknown_name
from pytest_memorybench.trends.points import Point, Timelines
from pytest_memorybench.trends.slides import slides_in

REAL_CHANGES = (Verdict.REGRESSION, Verdict.IMPROVED)


@dataclass(frozen=True)
class Value:
    """An overall score at one commit, held against the last commit that has it."""

    value: float
    n: int
    # Over the questions that both commits have.
    delta: float | None = None
    verdict: Verdict | None = None
    p_value: float | None = None
    # Why the two values do not compare. Where only some questions changed, the others still have a verdict.
    unlike: str | None = None


@dataclass(frozen=True, kw_only=True)
class Row:
    """One result at one commit."""

    commit: str
    label: str
    date: str
    subject: str
    dirty: bool
    source: str
    scores: dict[str, Value] = field(default_factory=dict)
    # The real changes within a category.
    categories: list[Finding] = field(default_factory=list)
    costs: Costs
    notes: list[str]


@dataclass(frozen=True)
class Slide:
    """Small falls of one score that together are a regression."""

    first_commit: str
    last_commit: str
    # Positions in the rows: the last one before the slide, and its first and last.
    before: int
    first: int
    last: int
    finding: Finding


@dataclass(frozen=True)
class Series:
    """One provider on one dataset over time. `main` are the metrics that a table has room for."""

    dataset: str
    provider: str
    name: str
    main: list[str]
    rows: list[Row]
    slides: list[Slide]


@dataclass(frozen=True, kw_only=True)
class Trend:
    """What `memorybench trend` found."""

    format: int = 1
    series: list[Series]
    notes: list[str]


class _Step(NamedTuple):
    """What the gate says of one result against an earlier one."""

    overall: dict[str, Finding]
    categories: list[Finding]
    # Why a score that has no finding does not compare.
    unlike: str
    # The questions that were removed or changed, after which no score's mean compares.
    edited: str


def trend_of(timelines: Timelines, metrics: Sequence[str], thresholds: Mapping[str, float]) -> Trend:
    """Follow these metrics, or else the gated ones. `thresholds` override those that the baselines store."""
    series = [_series(line, metrics, thresholds) for line in timelines.lines]
    if missing := set(metrics) - {metric for each in series for metric in each.main}:
        results = [point.result for line in timelines.lines for point in line if point.result]
        known = {name for result in results for question in result.questions for name in question.metrics}
        raise unknown_name("metric for these results:", min(missing), known)
    return Trend(series=[each for each in series if each.main], notes=timelines.notes)


def _series(points: Sequence[Point], metrics: Sequence[str], thresholds: Mapping[str, float]) -> Series:
    results = {place: point.result for place, point in enumerate(points) if point.result}
    latest = results[max(results)]
    overall = {place: slices(result.questions, tags=False)[OVERALL] for place, result in results.items()}
    wanted = metrics or list(dict.fromkeys(name for each in (latest, *results.values()) for name in each.gated))
    secondary = {name for each in results.values() for name in each.secondary} - set(latest.gated) | latest.secondary
    rows, slides = list(map(_row, points)), []

    @functools.cache
    def step(before: int, after: int) -> _Step:
        return _step(results[before], results[after], thresholds)

    def slides_of(metric: str, line: Sequence[int]) -> Iterator[Slide]:
        def regressed(start: int, end: int) -> bool:
            finding = step(line[start], line[end]).overall.get(metric)
            return finding is not None and finding.verdict == Verdict.REGRESSION

        steps = [step(*pair).overall[metric] for pair in itertools.pairwise(line)]
        # As in the gate, the many secondary scores take no power from the main ones.
        family = sum(metric in secondary or name not in secondary for name in wanted)
        for start, end in slides_in(steps, regressed, family):
            before, first, last = line[start], line[start + 1], line[end]
            yield Slide(rows[first].commit, rows[last].commit, before, first, last, step(before, last).overall[metric])

    for metric in wanted:
        # The stretches of commits in which each can be tested against the one before.
        lines: list[list[int]] = []
        for place, questions in overall.items():
            if metric not in results[place].gated or not (values := values_in(OVERALL, questions, metric)):
                continue
            taken = step(lines[-1][-1], place) if lines else _Step({}, [], "", "")
            mean, n = math.fsum(values) / len(values), len(values)
            if finding := taken.overall.get(metric):
                value = Value(mean, n, finding.delta, finding.verdict, finding.p_value, taken.edited or None)
                rows[place].categories.extend(each for each in taken.categories if each.metric == metric)
                lines[-1].append(place)
            else:
                value = Value(mean, n, None, Verdict.INCOMPARABLE, None, taken.unlike) if lines else Value(mean, n)
                lines.append([place])
            rows[place].scores[metric] = value
        slides += [slide for line in lines for slide in slides_of(metric, line)]
    for before, after in itertools.pairwise(results):
        was, now = len(results[before].questions), len(results[after].questions)
        if was != now and not any(value.unlike for value in rows[after].scores.values()):
            rows[after].notes.append(f"The questions went from {was:,} to {now:,}. Only those in both are tested.")
    measured = [metric for metric in wanted if any(metric in row.scores for row in rows)]
    main = [] if metrics else [name for name in measured if name not in secondary]
    main = [name for name in main if not name.startswith(PASS_RATE)] or main or measured
    return Series(latest.dataset, latest.provider, latest.name, main, rows, slides)


def _row(point: Point) -> Row:
    return Row(
        commit=point.commit.id,
        label=point.label,
        date=point.commit.date,
        subject=point.commit.subject,
        dirty=point.dirty,
        source=point.source,
        costs=point.result.costs if point.result else Costs(),
        notes=list(point.notes),
    )


def _step(before: Result, after: Result, thresholds: Mapping[str, float]) -> _Step:
    baseline = before
    if not isinstance(baseline, Baseline):
        # As in a baseline that this run wrote, the replies count only if they are known to fix the scores.
        baseline = Baseline(**{**vars(before), "replies": before.replies if before.replays_exactly else {}})
    found = assess(after, baseline, overriding(before.thresholds, thresholds))
    edited = " ".join(edits_between(before, after).sentences())
    reasons = why_unlike(before, after) or found.conditions.get(Verdict.INCOMPARABLE, [])
    return _Step(
        {finding.metric: finding for finding in found.findings if finding.slice == OVERALL},
        [finding for finding in found.findings if finding.slice != OVERALL and finding.verdict in REAL_CHANGES],
        edited or " ".join(reasons) or "No question has this score in both.",
        edited,
    )
