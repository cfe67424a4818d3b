import subprocess
import sys

import pytest

from pytest_memorybench.scoring import retrieval
from pytest_memorybench.scoring.metrics import find_metric, without_evidence
from pytest_memorybench.scoring.statistics import EXACT_UP_TO, sign_flip_p_values
from tests.scoring.test_retrieval import score


@pytest.fixture
def r_precision():
    def forget():
        retrieval._stored.cache_clear()
        find_metric.cache_clear()

    retrieval.RETRIEVAL_METRICS.append(retrieval._of_turns("r_precision", lambda s, _: s.found(s.gold) / s.gold))
    forget()
    yield
    retrieval.RETRIEVAL_METRICS.pop()
    forget()


def test_one_definition_makes_a_metric_that_untraceable_results_lack(r_precision):
    metrics = score(["1.1", "1.2"], ["1.1", "2.1", "1.2"])

    assert metrics["r_precision"] == 0.5
    assert "r_precision" not in without_evidence(metrics)
    assert "context_chars" in without_evidence(metrics)


@pytest.mark.parametrize("name", ["recall", "recall@0", "recall@N", "recall@5k", "recalled", "mrr@5", "x_tokens", ""])
def test_a_name_that_only_resembles_a_metric_is_none(name):
    assert find_metric(name) is None


def test_properties_come_from_the_definition():
    assert find_metric("recall@500_tokens").name == "recall@500_tokens"
    assert not find_metric("recall@500_tokens").is_amount
    assert not find_metric("pass_rate:test_few_tokens").lower_is_better
    assert find_metric("stale_hit@10").lower_is_better
    assert find_metric("context_chars").is_amount


def test_a_drawn_p_value_counts_the_observed_pattern():
    def all_falling(clusters):
        return sign_flip_p_values([dict.fromkeys(map(str, range(clusters)), -1.0)])

    assert all_falling(EXACT_UP_TO) == [2.0**-EXACT_UP_TO]
    # None of the 10,000 drawn patterns is as extreme as one in 2 ** 60.
    assert all_falling(60) == [1 / 10_001]


def test_nltk_is_imported_only_for_locomos_f1():
    script = """
import sys
from pytest_memorybench.core.question import Question, ScoringRules
from pytest_memorybench.models.runtime import Runtime
from pytest_memorybench.scoring.grader import AnswerGrader, AnswerSettings
for f1 in (None, "hotpotqa", "locomo"):
    grader = AnswerGrader(AnswerSettings("external", similarity=False), ScoringRules(f1=f1), Runtime())
    grader.grade(Question("q", "h", "c", "What does she do?", "painting"), "She paints lakes.", None, None)
    print("nltk" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)

    assert done.stdout.split() == ["False", "False", "True"]
