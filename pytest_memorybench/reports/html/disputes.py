"""The answers on which two judges differ: ours and a file's authors', or those of a run and of its rescoring."""

from collections.abc import Iterable, Iterator
from typing import Any

from pytest_memorybench.reports.html.columns import Column
from pytest_memorybench.reports.html.questions import ColumnRows, Verdicts


def disputes(column: Column, rows: ColumnRows, board: Iterable[tuple[Column, ColumnRows]]) -> list[dict[str, Any]]:
    """For each other judge of the column's answers, the questions whose answer only one of the two accepts."""
    if column.superseded:
        return []
    found = list(_dispute(rows.verdicts, rows.published, _judge(column), "the authors' judge"))
    for other, its in board:
        if other.subject.provider == column.subject.provider and other.subject.answers != column.subject.answers:
            names = [_judge(each) for each in (column, other)]
            if names[0] == names[1] or any(each["other"] == names[1] for each in found):
                names = [f"the judge of {each.label}" for each in (column, other)]
            found += _dispute(rows.verdicts, its.verdicts, *names)
    return found


def _judge(column: Column) -> str:
    return f'the judge "{(column.subject.answers or {}).get("judge", "")}"'


def _dispute(ours: Verdicts, theirs: Verdicts, judge: str, other: str) -> Iterator[dict[str, Any]]:
    """Only the very same answer counts, and only if both scored it. A question counts once, whatever its repeats."""
    both = [answer for answer in ours if answer in theirs]
    if both:
        yield {
            "judge": judge,
            "other": other,
            "questions": len({answer.question for answer in both}),
            # By question: whether ours is the one that accepts, in the first repeat on which they differ.
            "ours": {each.question: ours[each] for each in sorted(both, reverse=True) if ours[each] != theirs[each]},
        }
