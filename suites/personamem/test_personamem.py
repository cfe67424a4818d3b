import pytest

pytestmark = pytest.mark.memorybench("personamem")


def test_retrieval(retrieval):
    # The dataset marks no evidence, so only answers tell how good the results are.
    assert retrieval.memories, retrieval.explain()


def test_answer(answer):
    assert answer.correct, answer.explain()
