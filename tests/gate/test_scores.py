import itertools
import math
import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_memorybench.core.scored import Scored
from pytest_memorybench.scoring.aggregate import Score, aggregate, slices
from pytest_memorybench.scoring.statistics import sign_flip_p_values, t_95
from tests.gate.results import RECALL, result, runs


def overall(histories, metric="accuracy"):
    questions = [
        Scored(f"{h}-{i}", str(h), "any", "", {metric: value})
        for h, values in enumerate(histories)
        for i, value in enumerate(values)
    ]
    return aggregate(questions)["overall"][metric]


def test_overall_leaves_out_adversarial_questions_and_absent_values():
    questions = [Scored(str(i), "h", "temporal", "", {"accuracy": i % 2}) for i in range(4)]
    questions += [Scored(f"a{i}", "h", "adversarial", "", {"accuracy": 1}, in_overall=False) for i in range(2)]
    questions += [Scored("bare", "h", "temporal", "", {})]
    scores = aggregate(questions)
    assert scores["overall"] == {"accuracy": Score(0.5, None, None, 4)}
    assert scores["adversarial"] == {"accuracy": Score(1, None, None, 2)}


def test_slices_that_share_a_name_stay_apart():
    one = Scored("1", "h", "overall", "", {}, tags=("b", "b"))
    two = Scored("2", "h", "b", "", {}, tags=("a",))
    assert list(slices([one, two]).items()) == [
        ("overall", [one, two]),
        ("b", [two]),
        ("category:overall", [one]),
        ("a", [two]),
        ("tag:b", [one]),
    ]


def test_nothing_measured_is_no_score():
    assert aggregate([]) == {"overall": {}}
    assert aggregate([Scored("1", "h", "a", "", {})]) == {"overall": {}, "a": {}}


@pytest.mark.parametrize(
    ("freedom", "point"), [(1, 12.706), (2, 4.303), (2.5, 3.575), (4, 2.776), (5, 2.571), (9, 2.262), (100, 1.984)]
)
def test_t_matches_the_tables(freedom, point):
    assert t_95(freedom) == pytest.approx(point, rel=0.01 if freedom % 1 else 0.0005)


def test_equal_histories_give_the_t_interval_of_their_means():
    score = overall([[90, 110], [190, 210], [290, 310], [390, 410]], "context_chars")
    margin = 3.182446 * math.sqrt(50_000 / 3) / 2
    assert (score.low, score.value, score.high) == pytest.approx((250 - margin, 250, 250 + margin))


def test_unrelated_questions_give_wilsons_interval():
    score = overall([[i < 300] for i in range(1000)])
    assert (score.low, score.high) == pytest.approx((0.2724, 0.3291), abs=2e-4)


def test_histories_that_disagree_widen_the_interval():
    alike, unlike = overall([[0, 1] * 25] * 10), overall([[0] * 50, [1] * 50] * 5)
    assert (alike.low, alike.high) == pytest.approx((0.456, 0.544), abs=0.001)
    assert unlike.low < 0.25 < 0.75 < unlike.high


def test_a_perfect_score_is_not_certain():
    right, wrong = overall([[1] * 15] * 3), overall([[0] * 15] * 3)
    assert (right.high, wrong.low) == (1, 0)
    assert overall([[1] * 15, [1] * 15, [1] * 14 + [0]]).low < right.low < 0.9
    assert wrong.high == pytest.approx(1 - right.low)


def test_only_shares_are_held_below_one():
    histories = [[1, 1], [1, 0], [1, 1]]
    assert overall(histories, "answer_words").high > 1 >= overall(histories, "recall@1k_tokens").high


@pytest.mark.parametrize("sizes", [[15] * 3, [10, 40, 5, 30, 20, 25]])
def test_intervals_cover_the_truth_when_questions_are_related(sizes):
    rng, held = random.Random(0), 0
    for _ in range(400):
        chances = [rng.betavariate(3, 2) for _ in sizes]
        score = overall([[rng.random() < p for _ in range(n)] for n, p in zip(sizes, chances, strict=True)])
        held += score.low <= 0.6 <= score.high
    assert held / 400 >= 0.92


@given(runs, st.randoms())
def test_scores_ignore_order_and_lie_in_their_intervals(values, rng):
    questions = result(values).questions
    scores = aggregate(questions)
    assert aggregate([replace(q) for q in rng.sample(questions, len(questions))]) == scores
    score = scores["overall"][RECALL]
    assert score.value == pytest.approx(sum(values) / len(values))
    assert 0 <= score.low <= score.value <= score.high <= 1


@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(-3, 3)), min_size=1, max_size=7))
def test_few_clusters_are_tested_exactly(rows):
    columns = list(zip(*rows, strict=True))

    def statistic(column, signs):
        return sum(s * x for s, x in zip(signs, column, strict=True)) / (math.hypot(*column) or 1)

    largest = [max(statistic(c, signs) for c in columns) for signs in itertools.product((1, -1), repeat=len(rows))]
    observed = [abs(statistic(column, [1] * len(rows))) for column in columns]
    expected = [sum(x >= seen - 1e-9 for x in largest) / len(largest) if seen else 1 for seen in observed]
    assert sign_flip_p_values([{str(i): x for i, x in enumerate(c)} for c in columns]) == pytest.approx(expected)


def test_many_clusters_match_the_binomial_and_a_repeated_metric_costs_nothing():
    change = {str(i): -1.0 if i < 26 else 1.0 for i in range(40)}
    (alone,) = sign_flip_p_values([change])
    assert alone == pytest.approx(sum(math.comb(40, i) for i in range(26, 41)) / 2**40, abs=0.006)
    assert sign_flip_p_values([change, dict(reversed(change.items()))]) == [alone, alone]
