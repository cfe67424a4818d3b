"""Filling in one question's row: first from its search, then from its answer."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pytest_memorybench.core.provider import spoken
from pytest_memorybench.core.question import Question, ScoringRules
from pytest_memorybench.core.types import Memory
from pytest_memorybench.models import runtime
from pytest_memorybench.runs.messages import Unit
from pytest_memorybench.runs.rows import EvidenceTurn, FullRow, Judgement, Tracing
from pytest_memorybench.scoring.retrieval import Hit, evidence_sessions, locate, score_retrieval
from pytest_memorybench.scoring.tracing import Tracer

if TYPE_CHECKING:
    from pytest_memorybench.runs.context import Turns
    from pytest_memorybench.runs.examiner import Examiner


def blank_row(unit: Unit, question: Question, tracer: Tracer) -> FullRow:
    sessions = evidence_sessions(question, tracer)
    turns = [tracer.turns[turn] for turn in question.evidence]
    return FullRow(
        dataset=unit.dataset,
        provider=unit.provider,
        id=question.id,
        category=question.category,
        status="error",
        history=unit.history,
        cluster=f"{unit.history}/{sessions[0]}" if sessions else question.id,
        in_overall=question.in_overall,
        tags=question.tags,
        repeat=unit.repeat,
        question=question,
        evidence=[EvidenceTurn(turn.id, spoken(turn), moment) for turn, moment in turns],
        evidence_sessions=sessions,
    )


def fill_search(row: FullRow, memories: Sequence[Memory], tracer: Tracer, k: int, rules: ScoringRules) -> None:
    assert row.question is not None
    hits = []
    tracing = Tracing(turns=len(tracer.turns))
    sources: set[str] = set()
    for memory in memories[:k]:
        hit = locate(row.question, memory, tracer)
        hits.append(hit)
        sources.update(hit.sources)
        real = len(memory.sources) if hit.sources == memory.sources else len(tracer.real(memory.sources))
        tracing.unknown_sources += len(memory.sources) - real
        if real:
            tracing.sourced += 1
        elif hit.sources:
            tracing.traced += 1
        elif memory.text.strip():
            tracing.untraced += 1
    tracing.covered = len(tracer.expand(list(sources)))
    row.retrieved, row.tracing = hits, tracing
    row.metrics = score_retrieval(row.question, row.evidence_sessions, hits, k, rules)


def context_of(hits: Sequence[Hit], tracer: Tracer) -> "tuple[list[Memory], Turns]":
    """The memories as the answerer gets them, and their turns. One without a date takes its only session's."""
    memories = []
    for hit in hits:
        turns = tracer.expand(hit.sources)
        moment = hit.time or (tracer.turns[turns[0]][1] if turns and len(hit.sessions) == 1 else None)
        memories.append(Memory(hit.text, turns, moment))
    return memories, {turn: tracer.turns[turn] for memory in memories for turn in memory.sources}


def fill_answer(row: FullRow, examiner: "Examiner", memories: Sequence[Memory], turns: "Turns") -> None:
    assert row.question is not None
    with runtime.charging(runtime.Account(row.dataset, row.provider, "answer")):
        answered = examiner.answer(row.question, memories, turns)
    row.answer, row.shown, row.cut = answered.text, answered.shown, answered.cut
    if answered.seconds is not None:
        row.timings["answer"] = answered.seconds


def fill_verdict(row: FullRow, examiner: "Examiner", memories: Sequence[Memory] | None, traceable: bool) -> None:
    assert row.question is not None and row.answer is not None
    started = time.perf_counter()
    with runtime.charging(runtime.Account(row.dataset, row.provider, "judge")):
        graded = examiner.grade(row.question, row.answer, memories, _evidence_seen(row) if traceable else None)
    row.timings["judge"] = time.perf_counter() - started
    # A new dict, since a test on another thread may be reading the old one.
    row.metrics = {**row.metrics, **graded.metrics}
    row.verdict, row.cause = Judgement(graded.correct, graded.reason), graded.cause


def _evidence_seen(row: FullRow) -> float | None:
    """The share of the evidence in what the answerer saw. None where that cannot be told."""
    if not row.evidence or row.retrieved is None:
        return None
    seen = row.retrieved[: row.shown]
    shortened = row.cut > len(row.retrieved) - len(seen)
    whole = {turn for hit in (seen[:-1] if shortened else seen) for turn in hit.evidence}
    if shortened and seen and not whole.issuperset(seen[-1].evidence):
        return None
    return len(whole) / len(row.evidence)
