from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

from pytest_memorybench.config.model_table import ModelTerms
from pytest_memorybench.core.errors import ModelError
from pytest_memorybench.core.types import Memory, Turn
from pytest_memorybench.models import runtime
from pytest_memorybench.models.budget import Budget
from pytest_memorybench.scoring.prompts import load_prompts
from pytest_memorybench.support.errors import UsageError
from tests.answers.conftest import ask, grader

MEMORIES = [Memory("Ada moved north.", ("mark-id",), datetime(2023, 5, 8))]


@pytest.mark.parametrize("context", ["dated", "grouped", "sources"])
def test_the_answerer_sees_dates_and_nothing_of_the_key(server, context):
    key = {"evidence": ("mark-id",), "traps": ("mark-trap",), "checklist": ("mark-item",), "tags": ("mark-tag",)}
    question = ask(answer="mark-gold", category="mark-category", time=datetime(2024, 1, 2), **key)
    turns = {"mark-id": (Turn("mark-id", "Ada", "user", "I moved."), None)}
    server.script(" Oslo\n")
    answering = grader(server.spec(), context=context)
    answered = answering.answer(question, MEMORIES, turns)
    assert (answered.text, answered.cut, answered.shown) == ("Oslo", 0, 1)
    prompt = server.chats[0].prompt
    assert all(part in prompt for part in ("8 May 2023", "2 January 2024", "Ada moved north.", question.text))
    assert "mark-" not in prompt
    # An unanswerable question gets the very same prompt, which is in the cache by now.
    again = answering.answer(replace(question, answerable=False, grading="ordering"), MEMORIES, turns)
    assert (answered.seconds is None, again.seconds is None) == (False, True)


def test_a_context_that_does_not_fit_is_cut_and_counted(server):
    answering = grader(server.spec(), runtime=runtime.Runtime(terms={"fake": ModelTerms(context_window=2_000)}))
    answered = answering.answer(ask(), [Memory(f"<{n}> " + "word " * 100) for n in range(40)], {})
    assert answering.fingerprint["window"] == 2_000
    assert 0 < answered.shown == 40 - answered.cut < 40
    assert [n for n in range(40) if f"<{n}>" in server.chats[0].prompt] == list(range(answered.shown))


def test_the_abstention_that_the_prompt_asks_for_passes_locomos_rule():
    assert '"Not mentioned"' in load_prompts()["answer"].text
    question = ask(answer=None, category="adversarial", answerable=False, traps=("Bergen",))
    right, wrong = (grader(f1="locomo").grade(question, text, [], None) for text in ("Not mentioned", "Bergen"))
    shared = {"had_context": 0, "unscored": 0}
    assert right.metrics == dict(shared, accuracy=1, f1=1, answered=0, abstained=1, answer_words=2, trap_given=0)
    assert wrong.metrics == dict(shared, accuracy=0, f1=0, answered=1, abstained=0, answer_words=1, trap_given=1)
    assert (right.cause, wrong.cause) == (None, "misanswered")


@pytest.mark.parametrize(
    ("text", "memories", "share", "cause"),
    [
        ("Oslo", MEMORIES, 0, None),
        ("Rome", MEMORIES, 0, "not-retrieved"),
        ("Not mentioned", MEMORIES, 0, "not-retrieved"),
        ("Rome", [], None, "not-retrieved"),
        ("Rome", MEMORIES, 0.5, "partly-retrieved"),
        ("Rome", MEMORIES, 1, "misanswered"),
        ("Not mentioned", MEMORIES, 1, "abstained"),
        ("Not mentioned", None, None, "abstained"),
        ("Rome", None, None, "unknown"),
    ],
)
def test_why_it_was_wrong(text, memories, share, cause):
    assert grader().grade(ask(), text, memories, share).cause == cause


@pytest.mark.parametrize(("word", "holds", "cause"), [("YES", 1, "misanswered"), ("NO", 0, "not-retrieved")])
def test_the_context_judge_tells_where_evidence_cannot(server, word, holds, cause):
    server.script(f"Verdict: {word}")
    graded = grader(context_judge=server.spec()).grade(ask(), "Rome", MEMORIES, None)
    assert (graded.metrics["context_holds_answer"], graded.cause) == (holds, cause)
    assert "Rome" not in server.chats[0].prompt


def test_the_fingerprint_follows_what_affects_scores(server, tmp_path):
    def fingerprint(answerer="a", judge="j", **settings):
        return grader(server.spec(answerer), judge=server.spec(judge), **settings).fingerprint

    (tmp_path / "temporal.txt").write_text("Be exact.", encoding="utf-8")
    changes = [{"answerer": "b"}, {"judge": "k"}, {"rubric": "lenient"}, {"votes": 3}, {"context": "grouped"}]
    assert len({str(fingerprint(**change)) for change in [{}, {"prompts": tmp_path}, *changes]}) == 7
    assert fingerprint(context_judge=server.spec()) == fingerprint()
    assert "127.0.0.1" not in str(fingerprint())
    assert grader(prompts=tmp_path, context="grouped").fingerprint == grader().fingerprint


def test_an_estimate_prices_every_call_and_makes_none(server):
    budget = Budget()
    models = {"judge": server.spec("j"), "context_judge": server.spec("c")}
    grader(
        server.spec("a"),
        votes=3,
        runtime=runtime.Runtime(budget, estimate=True, terms={"j": ModelTerms(temperature=1)}),
        **models,
    ).estimate(ask(), MEMORIES, {})
    assert [(spend.phase, spend.calls) for spend in budget.totals()] == [("answer", 1), ("judge", 1), ("judge", 3)]
    assert not server.requests


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"answerer": "gpt-4o"}, "gpt-4o"),
        ({"judge": "rule"}, "Use 'rules'"),
        ({"context": "datd"}, "Did you mean 'dated'"),
        ({"rubric": "kind"}, "Unknown rubric"),
        ({"rubric": "lenient"}, "for a model"),
        ({"votes": 2}, "odd"),
    ],
)
def test_bad_settings_are_refused_at_once(settings, message):
    with pytest.raises(UsageError, match=message):
        grader(**settings)


@pytest.mark.needs("sentence_transformers")
def test_similarity_is_a_cosine_and_its_failure_only_a_warning(monkeypatch):
    class Embedder:
        def embed(self, texts):
            if "broken" in texts:
                raise ModelError("no network")
            return np.array([[1, 0], [0.6, 0.8]])

    monkeypatch.setattr("pytest_memorybench.scoring.grader.embedder", lambda spec, runtime: Embedder())
    grading = grader(similarity=None)
    assert grading.grade(ask(), "Rome", None, None).metrics["similarity"] == 0.6
    assert "similarity" not in grading.grade(ask(), "broken", None, None).metrics
    assert grading.warnings == ["Embedding similarity is left out: no network"]
