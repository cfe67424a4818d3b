"""Which questions count as lost."""

import pytest

from pytest_memorybench.core.scored import Result, Scored
from pytest_memorybench.gate.comparison import Comparison
from pytest_memorybench.gate.losses import lost_in
from pytest_memorybench.gate.rule import Rule, assess_changes

METRICS = ("recall@10", "mrr")


def lost_between(before, after):
    """From each question's rank on both sides, where 0 says that its evidence did not come back."""

    def result(ranks):
        values = [{"recall@10": float(rank > 0), "mrr": rank and 1 / rank} for rank in ranks]
        questions = [Scored(f"q{n:02}", "h", "c", f"q{n}", metrics) for n, metrics in enumerate(values)]
        return Result("d", "p", "complete", questions, METRICS, {})

    old, new = result(before), result(after)
    findings = assess_changes(Comparison(old.questions, new.questions, METRICS), Rule(certain=METRICS))
    return [question.id for question in lost_in(findings, new, old)]


@pytest.mark.parametrize(("gone", "risen", "lost"), [(4, 10, 4), (4, 0, 14), (0, 0, 10)])
def test_slipping_in_rank_counts_unless_as_much_has_risen(gone, risen, lost):
    before, after = [1] * (gone + 10) + [2] * risen, [0] * gone + [2] * 10 + [1] * risen
    assert lost_between(before, after) == [f"q{n:02}" for n in range(lost)]
