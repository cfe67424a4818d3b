"""How the page shows what a memory was traced to."""

import pytest

from pytest_memorybench.core.question import Question, ScoringRules
from pytest_memorybench.reports.html.plots import reach_of
from pytest_memorybench.scoring.hits import Hit
from pytest_memorybench.storage.rows import FullRow, Tracing
from tests.report.building import GOLD_TURN, Search, make_run, report
from tests.report.reading import follow, listed, words


@pytest.mark.needs("playwright")
def test_a_reworded_memory_shows_its_turn_and_words_and_an_invented_one_can_be_found(tmp_path, visit):
    text = "Ana's <b>key</b> lies under a pot, by the teapot."
    reworded = Hit(text, ("t1",), evidence=("t1",), words={"t1": "key pot"}, cited=("t9",), sources_right=False)
    other = Hit("Bo likes sunshine.", ("t0",), words={"t0": "sunshine"}, cited=(), sources_right=None)
    invented = Hit("Bo owns a yacht.", sources_right=None, unsupported=True)
    tab = visit(report(make_run(tmp_path / "run", [Search(), Search((reworded, other, invented))])), "view=questions")
    follow(tab, tab.locator("#show-unsupported").click)
    assert listed(tab) == ["q1"]
    first, second, third = tab.locator(".memories li").all()
    assert first.locator(".text").first.inner_text() == text
    assert first.locator("mark").all_inner_texts() == ["key", "pot"] and "cited t9" in first.inner_text()
    assert words(tab, "li.evidence .match") == f"rewords t1 by key, pot {GOLD_TURN}"
    assert second.locator(".match").inner_text().strip() == "rewords t0 by sunshine"
    assert "cited" not in second.inner_text() and third.locator(".pill").all_inner_texts() == ["unsupported"]


def test_the_budget_curve_cuts_inside_a_memory_and_reaches_past_k():
    question = Question("q", "h", "c", "?", evidence=("a", "b", "c"))
    long = Hit("x" * 5000, ("a", "b"), evidence=("a", "b"), ends=(3900, 4100))
    fields = {"dataset": "d", "provider": "p", "id": "q", "category": "c", "history": "h", "cluster": "h"}
    row = FullRow(**fields, status="ok", question=question, tracing=Tracing(by_content=True))
    row.retrieved, row.surplus = [Hit("x" * 100), long], [Hit("x" * 50, ("c",), evidence=("c",))]
    row.metrics = row.retrieval_metrics(2, ScoringRules())
    assert reach_of(row, 2) == (3, [2, 2, 3], [4000, 4200, 5150], 5150)
    assert row.metrics["recall@1k_tokens"] == 1 / 3
