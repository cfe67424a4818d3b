import pytest

pytestmark = pytest.mark.memorybench("memorycode")


def test_retrieval(retrieval):
    assert retrieval.found_evidence, retrieval.explain()


def test_answer(answer):
    assert answer.correct, answer.explain()
