"""Judging answers again: those of a saved run, or those of another harness."""

import contextlib
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import msgspec

from pytest_memorybench.core.errors import RunStopped, UsageError
from pytest_memorybench.core.loading import describe_exception
from pytest_memorybench.core.secrets import redact
from pytest_memorybench.core.types import Memory
from pytest_memorybench.datasets.base import Dataset
from pytest_memorybench.runs.answering import checked_examiner
from pytest_memorybench.runs.examiner import Examiner
from pytest_memorybench.runs.filling import blank_row, fill_verdict
from pytest_memorybench.runs.manifest import Manifest, ProviderRecord, Subject, new_subject
from pytest_memorybench.runs.messages import Unit
from pytest_memorybench.runs.rows import FullRow, are_traceable
from pytest_memorybench.runs.saved import SavedRun
from pytest_memorybench.runs.settings import Settings
from pytest_memorybench.scoring.retrieval import SCORER_VERSION, score_retrieval
from pytest_memorybench.scoring.tracing import Tracer

# The parts of the answers' fingerprint that say how they were written. A new judge leaves these as they are.
_OF_THE_ANSWERER = ("answerer", "answer_prompt", "context", "context_rules", "window")
_BLANK = "The file's answer is blank. Fill it in, or remove its line to score the rest as a selection."
_NO_RETRIEVAL = "These answers came without what was retrieved, so there are no retrieval scores."


@dataclass(frozen=True)
class Rescoring:
    subjects: list[Subject]
    # Rows whose old verdicts have been taken out.
    rows: Iterable[FullRow]
    examiners: Mapping[tuple[str, str], Examiner]
    traceable: Mapping[tuple[str, str], bool]
    notes: list[str]


def from_run(run: SavedRun, settings: Settings) -> Rescoring:
    """Retrieval is scored again from the stored results. Test outcomes that rest on the old verdicts are dropped."""
    subjects = {subject.key: msgspec.structs.replace(subject) for subject in run.manifest.results}
    examiners = {}
    for key, subject in subjects.items():
        subject.retrieval = {**subject.retrieval, "scorer": SCORER_VERSION}
        subject.tests = {name: False for name, uses_answer in subject.tests.items() if not uses_answer}
        subject.spending = [spend for spend in subject.spending if spend.phase != "judge"]
        if subject.answers is not None:
            examiner = examiners[key] = checked_examiner(settings, "external", subject.data.rules)
            written = {name: value for name, value in subject.answers.items() if name in _OF_THE_ANSWERER}
            subject.answers, subject.answer_details = {**examiner.fingerprint, **written}, examiner.details

    def rows() -> Iterator[FullRow]:
        for row in run.full_rows():
            yield _without_verdict(row, subjects[row.dataset, row.provider], run.manifest)

    traceable = {subject.key: are_traceable(run.rows_of(subject)) for subject in run.manifest.results}
    notes = [] if examiners else ["The run holds no answers, so only its retrieval was scored again."]
    return Rescoring(list(subjects.values()), rows(), examiners, traceable, notes)


def from_answers(
    answers: Mapping[str, str], source: Path, name: str, dataset: Dataset, settings: Settings
) -> Rescoring:
    known = {entry.id for entry in dataset.index}
    if unknown := [question for question in answers if question not in known]:
        raise UsageError(
            f"{source} has {len(unknown)} ids that {dataset.label} lacks, such as {unknown[0]!r}. Its ids look like "
            f"{dataset.index[0].id!r}. Mend them, or name another dataset with --dataset."
        )
    subject = new_subject(dataset, name, ProviderRecord(), settings.k, set(answers))
    examiner = checked_examiner(settings, "external", dataset.rules)
    subject.answers, subject.answer_details = examiner.fingerprint, examiner.details

    def rows() -> Iterator[FullRow]:
        for history in map(dataset.load, dict.fromkeys(e.history for e in dataset.index if e.id in answers)):
            tracer = Tracer(history.sessions)
            for question in (question for question in history.questions if question.id in answers):
                row = blank_row(Unit(*subject.key, history.id, 1), question, tracer)
                # A blank is what an outage leaves behind, and must not count as a wrong answer.
                row.answer, row.error = answers[question.id] or None, _BLANK
                yield row

    notes = [_NO_RETRIEVAL]
    if missing := dataset.total - len(answers):
        notes.append(f"This is a selection: {missing:,} of the dataset's {dataset.total:,} questions are missing.")
    return Rescoring([subject], rows(), {subject.key: examiner}, {subject.key: False}, notes)


def judged(rescoring: Rescoring, concurrency: int) -> Iterator[FullRow]:
    """The rows with their new verdicts, in order, with only a few in memory at a time."""

    def judge(row: FullRow) -> FullRow:
        key = row.dataset, row.provider
        if row.answer is not None and key in rescoring.examiners:
            hits = row.retrieved
            memories = None if hits is None else [Memory(hit.text, hit.sources, hit.time) for hit in hits]
            try:
                fill_verdict(row, rescoring.examiners[key], memories, rescoring.traceable[key])
                row.status, row.error = "ok", None
            except Exception as error:
                cause = redact(describe_exception(error))
                row.status, row.error = (
                    "error",
                    cause if isinstance(error, RunStopped) else f"The judge failed: {cause}",
                )
        return row

    with contextlib.ExitStack() as stack:
        pool = ThreadPoolExecutor(concurrency)
        stack.callback(pool.shutdown, cancel_futures=True)
        waiting: deque[Future[FullRow]] = deque()
        for row in rescoring.rows:
            waiting.append(pool.submit(judge, row))
            if len(waiting) > 4 * concurrency:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def _without_verdict(row: FullRow, subject: Subject, manifest: Manifest) -> FullRow:
    row.metrics, row.verdict, row.cause = {}, None, None
    row.tests = {name: passed for name, passed in row.tests.items() if name in subject.tests}
    if row.question is not None and row.retrieved is not None and row.tracing is not None:
        row.metrics = score_retrieval(
            row.question, row.evidence_sessions, row.retrieved, manifest.k, subject.data.rules
        )
        row.tracing.withheld = False
    return row
