"""A run as its folder holds it, and the results that follow from its rows."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_memorybench.core.errors import UsageError
from pytest_memorybench.core.scored import PASS_RATE, Result, Scored
from pytest_memorybench.runs.folder import PENDING, QUESTIONS, RunFolder
from pytest_memorybench.runs.manifest import Manifest, Subject, now
from pytest_memorybench.runs.rows import FullRow, Row, RowKey, are_traceable
from pytest_memorybench.scoring.aggregate import slices
from pytest_memorybench.scoring.retrieval import needs_tracing, score_retrieval


@dataclass(frozen=True)
class SavedRun:
    folder: RunFolder
    manifest: Manifest
    rows: Mapping[RowKey, Row]

    def rows_of(self, subject: Subject) -> list[Row]:
        """In the dataset's order."""
        return [self.rows[key] for key in expected_keys(subject, self.manifest.repeats) if key in self.rows]

    def full_rows(self) -> Iterator[FullRow]:
        """With their texts, one at a time."""
        seen = set()
        for row in self.folder.read_rows(FullRow, torn_end=self.manifest.ended is None):
            if row.key not in seen and self.rows.get(row.key) == row.without_texts():
                seen.add(row.key)
                yield row

    def result(self, subject: Subject) -> Result:
        rows = self.rows_of(subject)
        # A run that was killed never got to withhold the metrics that it could not trace.
        traceable = are_traceable(rows)
        by_question: dict[str, list[Scored]] = defaultdict(list)
        by_repeat: dict[int, list[Scored]] = defaultdict(list)
        for row in rows:
            if row.metrics:
                scored = _scored(row, traceable)
                by_question[row.id].append(scored)
                by_repeat[row.repeat].append(scored)
        pass_rates = {PASS_RATE + name: uses_answer for name, uses_answer in subject.tests.items()}
        gated = (*subject.data.rules.gated, *sorted(pass_rates))
        return Result(
            dataset=subject.dataset,
            provider=subject.provider,
            status=subject.status,
            questions=[_mean(repeats) for repeats in by_question.values()],
            gated=gated,
            retrieval=subject.retrieval,
            answers=subject.answers,
            answer_metrics=frozenset(["accuracy", *(name for name in pass_rates if pass_rates[name])]),
            deterministic=bool(subject.system.deterministic),
            partial=len(subject.questions) < subject.data.total,
            reason=subject.reason,
            noise=_spread(list(by_repeat.values()), gated) if len(by_repeat) > 1 else {},
        )


def open_run(path: Path) -> SavedRun:
    folder = RunFolder(path)
    manifest = folder.read_manifest()
    rows = {row.key: row for row in folder.read_rows(Row, torn_end=manifest.ended is None)}
    run = SavedRun(folder, manifest, rows)
    for subject in manifest.results:
        missing = len(subject.questions) * manifest.repeats - sum(row.status == "ok" for row in run.rows_of(subject))
        if subject.status == "complete" and missing:
            raise UsageError(
                f"{path / QUESTIONS} lacks {missing} of the lines for {subject.provider} on {subject.dataset} that its "
                "manifest lists. Restore it from a copy, or run the benchmark again."
            )
    return run


def expected_keys(subject: Subject, repeats: int) -> list[RowKey]:
    ids = sorted(subject.questions, key=subject.questions.__getitem__)
    return [RowKey(*subject.key, question, repeat) for repeat in range(1, repeats + 1) for question in ids]


def save_run(
    folder: RunFolder,
    manifest: Manifest,
    rows: Mapping[RowKey, Row],
    full_rows: Iterable[FullRow],
    problems: Mapping[tuple[str, str], Sequence[str]],
) -> SavedRun:
    """End a run: decide each result's status and whether its evidence can be traced, and write its rows for good.

    `rows` and `full_rows` are the same rows. `problems` are what else makes a result incomplete.
    """
    subjects = {subject.key: subject for subject in manifest.results}
    traceable = {}
    for subject in manifest.results:
        present = SavedRun(folder, manifest, rows).rows_of(subject)
        traceable[subject.key] = are_traceable(present)
        _decide_status(subject, present, manifest.repeats, problems.get(subject.key, ()))
    final: dict[RowKey, Row] = {}

    def settled() -> Iterator[FullRow]:
        for row in full_rows:
            _settle_tracing(row, subjects[row.dataset, row.provider], manifest.k, traceable[row.dataset, row.provider])
            final[row.key] = row.without_texts()
            yield row

    folder.write_rows(settled())
    manifest.ended = now()
    folder.write_manifest(manifest)
    for leftover in (PENDING, f"{QUESTIONS}.gz"):
        (folder.path / leftover).unlink(missing_ok=True)
    return SavedRun(folder, manifest, final)


def _decide_status(subject: Subject, rows: Sequence[Row], repeats: int, problems: Sequence[str]) -> None:
    expected = len(subject.questions) * repeats
    failed = Counter(row.error for row in rows if row.status != "ok")
    if rows and len(rows) == expected and all(row.status == "skipped" for row in rows):
        subject.status, subject.reason = "skipped", rows[0].error
        return
    reasons = list(problems)
    if failed:
        reasons.insert(0, f"{failed.total()} of {expected} questions ended in an error: {failed.most_common(1)[0][0]}")
    if len(rows) < expected:
        reasons.append(f"{expected - len(rows)} of {expected} questions were not reached.")
    if not expected:
        reasons.append("No question was measured.")
    sentences = [reason if reason.endswith((".", "?", "!")) else f"{reason}." for reason in dict.fromkeys(reasons)]
    subject.status, subject.reason = "incomplete" if reasons else "complete", " ".join(sentences[:4]) or None


def _settle_tracing(row: FullRow, subject: Subject, k: int, traceable: bool) -> None:
    if row.tracing is None or row.tracing.withheld != traceable:
        return
    if not traceable:
        row.metrics = _untraced(row.metrics)
    elif row.question is not None and row.retrieved is not None:
        row.metrics |= score_retrieval(row.question, row.evidence_sessions, row.retrieved, k, subject.data.rules)
    row.tracing.withheld = not traceable


def _untraced(metrics: Mapping[str, float]) -> dict[str, float]:
    return {name: value for name, value in metrics.items() if not needs_tracing(name)}


def _scored(row: Row, traceable: bool) -> Scored:
    metrics = dict(row.metrics) if traceable else _untraced(row.metrics)
    for name, passed in row.tests.items():
        metrics[PASS_RATE + name] = float(passed)
    return Scored(row.id, row.history, row.category, row.cluster, metrics, row.in_overall, row.tags)


def _mean(repeats: Sequence[Scored]) -> Scored:
    first = repeats[0]
    if len(repeats) == 1:
        return first
    names = dict.fromkeys(name for repeat in repeats for name in repeat.metrics)
    means = {name: _average([repeat.metrics[name] for repeat in repeats if name in repeat.metrics]) for name in names}
    return Scored(first.id, first.history, first.category, first.cluster, means, first.in_overall, first.tags)


def _spread(repeats: Sequence[Sequence[Scored]], metrics: Sequence[str]) -> dict[str, dict[str, float]]:
    means: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for questions in repeats:
        for name, members in slices(questions).items():
            for metric in metrics:
                if values := [member.metrics[metric] for member in members if metric in member.metrics]:
                    means[name][metric].append(_average(values))
    return {
        name: {metric: max(scores) - min(scores) for metric, scores in by_metric.items() if len(scores) > 1}
        for name, by_metric in means.items()
    }


def _average(values: Sequence[float]) -> float:
    # Equal values are kept as they are, so that a steady provider scores the same with and without repeats.
    return values[0] if len(set(values)) == 1 else math.fsum(values) / len(values)
