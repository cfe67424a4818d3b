from pytest_memorybench.core.provider import session_memory
from pytest_memorybench.datasets.base import DatasetRequest
from pytest_memorybench.datasets.registry import find_loader, open_dataset
from pytest_memorybench.providers.bm25 import Bm25
from tests.own_data.support import histories, recall_at_10

SUITE = """
import pytest

pytestmark = pytest.mark.memorybench("smoke")

def test_retrieval(retrieval):
    assert retrieval.found_evidence, retrieval.explain()
"""


def test_every_conversation_has_every_category_and_evidence_for_each_question():
    dataset = open_dataset(DatasetRequest("smoke"))
    assert dataset.total == find_loader("smoke").ABOUT.questions == 45
    for history in histories(dataset):
        categories = {question.category for question in history.questions}
        assert categories == {"single-hop", "multi-hop", "temporal", "open-domain", "adversarial"}
        assert all(question.evidence for question in history.questions)


def test_keyword_search_finds_most_but_not_all():
    assert 0.55 < recall_at_10(Bm25, open_dataset(DatasetRequest("smoke"))) < 0.95


def test_no_two_sessions_fit_the_budget_of_a_thousand_tokens():
    for history in histories(open_dataset(DatasetRequest("smoke"))):
        assert all(2000 < len(session_memory(session).text) < 4000 for session in history.sessions)


def test_returning_whole_sessions_is_a_regression_within_the_budget(project):
    project.write("test_suite.py", SUITE)
    assert project.pytest("--provider=bm25", "--update-snapshots").verdict == "updated"

    run = project.pytest("--provider=bm25", "--mb-option=unit=session")

    assert (run.code, run.verdict) == (1, "regression"), run
    overall = {found["metric"]: found for found in run.result["gate"]["findings"] if found["slice"] == "overall"}
    assert overall["recall@10"]["value"] == 1
    budgeted = overall["recall@1k_tokens"]
    assert budgeted["verdict"] == "regression"
    # The gate needs three questions. Two more keep a small change of ranking from turning the verdict.
    assert len(budgeted["lost"]) - len(budgeted["won"]) >= 5
    assert -budgeted["delta"] * budgeted["n"] >= 5
