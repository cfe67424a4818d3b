import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_memorybench import Memory, Session, Turn
from pytest_memorybench.core.question import Question, ScoringRules
from pytest_memorybench.scoring.hits import evidence_sessions, locate
from pytest_memorybench.scoring.retrieval import score_retrieval
from pytest_memorybench.scoring.tracing import Tracer

# Six sessions, S1 to S6, of four turns each, such as "2.3".
TURNS = [f"{session}.{turn}" for session in range(1, 7) for turn in range(1, 5)]
TRACER = Tracer(
    [
        Session(f"S{s}", None, tuple(Turn(id, "Ana", "user", f"This is turn {id}!") for id in TURNS if id[0] == str(s)))
        for s in range(1, 7)
    ]
)


def quoting(*sources):
    return Memory(" ".join(TRACER.turns[turn][0].text for turn in TRACER.expand(sources)) or "x", sources)


def score(evidence, results, k=30, answer=None, rules=ScoringRules(), **fields):  # noqa: B008
    question = Question("q", "h", "c", "?", answer, evidence=tuple(evidence), **fields)
    memories = [r if isinstance(r, Memory) else quoting(*r.split()) for r in results]
    hits = [locate(question, memory, TRACER) for memory in memories]
    return score_retrieval(question, evidence_sessions(question, TRACER), hits, k, rules)


def test_the_ideal_ranking_comes_from_the_gold():
    metrics = score(["1.1", "1.2", "1.3", "1.4"], ["1.1"], k=10)

    assert (metrics["recall_any@10"], metrics["recall@10"], metrics["recall_all@10"]) == (1, 0.25, 0)
    assert metrics["ndcg@10"] == pytest.approx(0.390, abs=5e-4)
    assert metrics["precision@10"] == 0.1


def test_a_worked_example_with_a_repeat_and_a_late_hit():
    metrics = score(["1.1", "2.1"], ["3.1", "1.1", "1.1", "4.1", "5.1", "6.1", "2.1"])

    assert (metrics["recall@5"], metrics["recall@10"], metrics["mrr"]) == (0.5, 1, 0.5)
    assert metrics["precision@5"] == 2 / 5
    assert metrics["ndcg@10"] == pytest.approx((1 / math.log2(3) + 1 / 3) / (1 + 1 / math.log2(3)))
    # The distinct sessions are 3, 1, 4, 5, 6, 2.
    assert (metrics["session_recall_any@5"], metrics["session_recall_all@5"]) == (1, 0)
    assert metrics["session_ndcg@10"] == pytest.approx((1 / math.log2(3) + 1 / math.log2(7)) / (1 + 1 / math.log2(3)))


def test_longmemeval_weighs_its_first_two_ranks_alike():
    rules = ScoringRules(session_ndcg="longmemeval")
    assert score(["1.1"], ["2.1", "1.2"], rules=rules)["session_ndcg@5"] == 1
    assert score(["1.1"], ["2.1", "3.1", "4.1", "1.2"], rules=rules)["session_ndcg@5"] == 0.5


def test_a_quoted_session_covers_its_turns_and_results_past_k_are_dropped():
    assert score(["1.1", "1.4"], ["S1"])["recall@5"] == 1
    assert score(["1.1"], ["2.1", "2.2", "1.1"], k=2)["recall@10"] == 0


def test_a_quoted_turn_must_fit_the_token_budget_whole():
    def within_budget(*lengths):
        memories = [Memory(f"This is turn 1.{n}".rjust(length), (f"1.{n}",)) for n, length in enumerate(lengths, 1)]
        return score(["1.1", "1.2", "1.3", "1.4"], memories)["recall@1k_tokens"]

    assert [within_budget(2000, 2000, 1), within_budget(2000, 2001, 1), within_budget(4001, 1)] == [0.5, 0.25, 0]


@pytest.mark.parametrize(
    ("answer", "texts", "expected"),
    [
        ("Blue Lake", ["we swam in BLUE lake."], 1),
        ("pottery, hiking, chess and yoga", ["she likes chess", "and yoga"], 1),
        ("pottery, hiking, chess and yoga", ["she likes chess"], 0),
        ("2", ["in 2023"], 0),
        ("no", ["I know"], 0),
        ("a cat", ["a dog and the cat"], 0),
        ("東京", ["私は東京に住んでいます"], 1),
        ("Blue Lake", [], 0),
    ],
)
def test_content_hit(answer, texts, expected):
    assert score([], map(Memory, texts), answer=answer)["content_hit@10"] == expected


def test_a_metric_that_does_not_apply_is_absent():
    assert score([], ["1.1"], answer="why not", answerable=False) == {"context_chars": 17, "empty": 0}


def test_stale_turns_and_supporting_paragraphs_are_counted():
    metrics = score(["1.1", "2.1"], ["1.1", "3.1"], stale_evidence=("3.1",), rules=ScoringRules(count_supports=True))

    assert [metrics[f"support_{kind}@5"] for kind in ("both", "one", "none")] == [0, 1, 0]
    assert metrics["stale_hit@10"] == 1


@given(
    st.sets(st.sampled_from(TURNS), min_size=1, max_size=6),
    st.lists(st.sets(st.sampled_from(TURNS), max_size=3), max_size=14),
    st.integers(1, 14),
)
def test_metrics_agree_with_their_definitions(evidence, results, k):
    metrics = score(sorted(evidence), [" ".join(sorted(result)) for result in results], k)

    for depth in (5, 10, k):
        top = results[: min(depth, k)]
        covered = set().union(*top) & evidence
        new = [bool((result & evidence) - set().union(*top[:rank])) for rank, result in enumerate(top)]
        ideal = sum(1 / math.log2(rank + 2) for rank in range(min(depth, len(evidence))))
        assert metrics[f"recall@{depth}"] == len(covered) / len(evidence)
        assert metrics[f"recall_all@{depth}"] == (covered == evidence)
        assert metrics[f"precision@{depth}"] == sum(bool(result & evidence) for result in top) / depth
        assert metrics[f"ndcg@{depth}"] == pytest.approx(sum(g / math.log2(r + 2) for r, g in enumerate(new)) / ideal)
    assert all(0 <= value <= 1 for name, value in metrics.items() if name != "context_chars")


def test_tracing_by_text():
    texts = ["Thanks!", "I moved to Oslo", "Guess what, I moved to Oslo in May", "Thanks! See you on Monday."]
    tracer = Tracer([Session("S", None, tuple(Turn(str(n), "Bo", "user", text) for n, text in enumerate(texts)))])

    def covered(*memory):
        return tuple(tracer.trace(Memory(*memory)).matches)

    assert covered("thanks!") == covered("Bo:  Thanks!") == ("0",)
    assert covered("Thanks! See you on Monday.") == ("3",)
    assert covered("[May] Bo: Guess what, I moved to Oslo in May. Thanks!") == ("2",)
    assert covered("Thanks! See you on Monday.\nI moved to Oslo") == ("3", "1")
    assert covered("[May] Bo: Thanks!", ("0",)) == ("0",)
    assert covered("I moved to Oslo", ("3",)) == covered("I moved to Oslo", ("row-17",)) == ("1",)
