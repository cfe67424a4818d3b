"""What the page says of a result's lost questions: their past in the baseline, and their diagnosis."""

from typing import Any

from pytest_memorybench.gate.losses import Diagnosed, Diagnosis, LostQuestion
from pytest_memorybench.reports.html.columns import Column


def losses(column: Column) -> dict[str, Any]:
    """`memorybench diagnose` has probed the provider, so its stages and patterns replace those of the summary."""
    lost, diagnosis = column.stored.lost_questions, column.diagnosis
    dataset, provider = column.subject.key
    diagnosed = {
        each.id: each
        for each in (diagnosis.questions if diagnosis else ())
        if each.dataset in ("", dataset) and each.provider in ("", provider)
    }
    return {
        "questions": {question.id: _loss(question, diagnosed.get(question.id)) for question in lost},
        "patterns": _patterns(column, diagnosis) if diagnosis and diagnosed else column.stored.patterns,
        "diagnosed": bool(diagnosed),
        "commands": column.commands if lost and column.stored.gate.failed else {},
    }


def _loss(question: LostQuestion, diagnosed: Diagnosed | None) -> dict[str, Any]:
    facts = {
        "was": {metric: before for metric, (before, _) in question.fell.items() if before is not None},
        "retrieved": question.before,
        "stage": diagnosed.stage if diagnosed else question.stage,
        "reason": diagnosed and diagnosed.reason,
    }
    return {name: value for name, value in facts.items() if value}


def _patterns(column: Column, diagnosis: Diagnosis) -> list[str]:
    """Where a run has several results, a pattern starts with the name of its own."""
    names = [f"{record.provider} on {record.dataset}: " for record in column.run.manifest.results]
    own = f"{column.subject.provider} on {column.subject.dataset}: "
    return [
        pattern.removeprefix(own)
        for pattern in diagnosis.patterns
        if pattern.startswith(own) or not pattern.startswith(tuple(names))
    ]
