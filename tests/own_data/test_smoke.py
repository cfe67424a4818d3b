from pytest_memorybench.datasets.base import DatasetRequest
from pytest_memorybench.datasets.registry import find_loader, open_dataset
from pytest_memorybench.providers.bm25 import Bm25
from tests.own_data.support import histories, recall_at_10


def test_every_conversation_has_every_category_and_evidence_for_each_question():
    dataset = open_dataset(DatasetRequest("smoke"))
    assert dataset.total == find_loader("smoke").ABOUT.questions == 45
    for history in histories(dataset):
        categories = {question.category for question in history.questions}
        assert categories == {"single-hop", "multi-hop", "temporal", "open-domain", "adversarial"}
        assert all(question.evidence for question in history.questions)


def test_keyword_search_finds_most_but_not_all():
    assert 0.55 < recall_at_10(Bm25, open_dataset(DatasetRequest("smoke"))) < 0.95
