import re
from collections import Counter
from datetime import datetime
from statistics import fmean

import pytest

from pytest_memorybench import Memory, Query
from pytest_memorybench.scoring.hits import evidence_sessions, locate
from pytest_memorybench.scoring.retrieval import score_retrieval
from pytest_memorybench.scoring.tracing import Tracer
from pytest_memorybench.support.errors import UsageError
from tests.datasets.samples import histories, longmemeval, opened, questions, write


@pytest.fixture
def load(tmp_path):
    return lambda *records, **request: opened("longmemeval", write(tmp_path / "lme.json", records), **request)


def test_sessions_are_put_in_order_and_none_is_cut_at_the_question(load):
    [history] = histories(load(longmemeval()))
    assert [(s.id, s.time.hour, s.turns[0].text) for s in history.sessions] == [
        ("s1", 8, "I keep goats."),
        ("s2", 8, "I keep hens."),
        ("s3", 23, "I keep bees."),
    ]
    [question] = history.questions
    assert (question.evidence, question.evidence_sessions, question.answer) == (("s3:1",), ("s3",), "3")
    assert question.query == Query("What do I keep?", datetime(2023, 5, 30, 10, 18))


def test_the_type_picks_the_rubric_unless_the_id_says_abstention(load):
    kinds = {"a": "temporal-reasoning", "b": "knowledge-update", "c": "single-session-preference"}
    kinds |= {"d": "multi-session", "e_abs": "temporal-reasoning"}
    *answerable, abstention = questions(load(*(longmemeval(name, kind) for name, kind in kinds.items())))
    assert [question.grading for question in answerable] == ["temporal", "update", "preference", "fact"]
    assert (abstention.category, abstention.answerable, abstention.grading) == ("abstention", False, "fact")
    assert abstention.evidence == abstention.evidence_sessions == ()


def test_official_keeps_user_turns_and_the_questions_that_they_answer(load):
    by_assistant = longmemeval("assistant")
    for turn in by_assistant["haystack_sessions"][0]:
        turn["has_answer"] = turn["role"] == "assistant"
    wide = longmemeval("wide")
    wide["answer_session_ids"].append("sharegpt_7")
    [history] = histories(load(by_assistant, wide, longmemeval("x_abs"), variant="official"))
    assert {turn.role for session in history.sessions for turn in session.turns} == {"user"}
    assert (history.id, history.questions[0].evidence_sessions) == ("wide", ("s3",))
    assert questions(load(wide))[0].evidence_sessions == ("s1", "s2", "s3")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"haystack_dates": []}, r"at \[1\]: it has 3 sessions, but 3 session ids and 0 dates"),
        ({"answer_session_ids": ["gone"]}, "'gone' is not in haystack_session_ids"),
        ({"question_id": "first"}, "'first' is used 2 times"),
    ],
)
def test_a_corrupt_record_is_refused_on_opening(load, changes, message):
    for _ in range(2):
        with pytest.raises(UsageError, match=message):
            load(longmemeval("first"), longmemeval() | changes, sample=1)


def test_the_real_oracle_file_matches_its_pin(real_data, monkeypatch):
    monkeypatch.setenv("MEMORYBENCH_DATA", str(real_data("longmemeval/longmemeval_oracle.json.gz").parent.parent))
    counts = Counter(entry.category for entry in opened("longmemeval", variant="oracle").index)
    assert (counts.total(), counts["abstention"]) == (500, 30)
    assert opened("longmemeval", real_data("longmemeval/longmemeval_oracle.json.gz"), variant="official").total == 419


def _plain_bm25(history):
    """Lower-cased words, no stemming and no stop words, over each session's text."""
    import bm25s

    def words(text):
        return re.findall(r"\w+", text.lower())

    texts = [" ".join(turn.text for turn in session.turns) for session in history.sessions]
    index = bm25s.BM25(k1=1.5, b=0.75, method="lucene")
    index.index([words(text) for text in texts], show_progress=False)
    scores = index.get_scores(words(history.questions[0].text))
    return [Memory(texts[n], (history.sessions[n].id,)) for n in sorted(range(len(texts)), key=lambda n: -scores[n])]


def test_official_scores_equal_those_of_an_independent_scorer(real_data):
    dataset = opened("longmemeval", real_data("longmemeval/longmemeval_s_sample60.json.gz"), variant="official")
    rows = []
    for history in histories(dataset):
        [question], tracer = history.questions, Tracer(history.sessions)
        hits = [locate(question, memory, tracer) for memory in _plain_bm25(history)[:10]]
        rows.append(score_retrieval(question, evidence_sessions(question, tracer), hits, 10, dataset.rules))
    assert len(rows) == 48
    assert sum(row["session_recall_any@5"] for row in rows) == 45
    assert sum(row["session_recall_all@5"] for row in rows) == 43
    assert round(fmean(row["session_ndcg@5"] for row in rows), 4) == 0.8977
