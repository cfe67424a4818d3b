"""Gating a parametrized scenario against a baseline that knows all its cases as one question, as 0.2.0 wrote it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pytest_memorybench.core.scored import SCENARIO_RATE, Result, Scored
from pytest_memorybench.support.grouping import grouped


def scenario_of_case(question_id: str) -> str:
    """The id without the case's parameters."""
    return question_id.partition("[")[0]


def cases_in(before: Result, after: Result) -> dict[str, list[Scored]]:
    """By the id of a scenario that `before` holds whole, its cases in `after`."""
    whole = {question.id for question in before.questions if SCENARIO_RATE in question.metrics}
    cases = (each for each in after.questions if each.id not in whole and scenario_of_case(each.id) in whole)
    return dict(grouped(cases, lambda each: scenario_of_case(each.id))) if whole else {}


def in_cases(questions: Sequence[Scored], cases: Mapping[str, Sequence[Scored]]) -> Iterator[Scored]:
    """The questions, with each whole scenario replaced by what it proves of its cases.

    It passed only if all of them did. If it failed, nobody knows which did, so the gate names them as not gated.
    """
    for question in questions:
        if question.id not in cases:
            yield question
        elif question.metrics[SCENARIO_RATE] == 1:
            for case in cases[question.id]:
                yield replace(question, id=case.id, history=case.history, cluster=case.cluster)
