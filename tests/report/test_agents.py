"""The page of an agent, and of a history manager."""

import pytest

from pytest_memorybench.cli.main import main
from tests.agents.reporting import Agent, Window
from tests.agents.test_questions import run  # noqa: F401
from tests.report.reading import lines, words


@pytest.fixture
def page_of(run, project):  # noqa: F811
    def page_of(kind, options):
        run(kind, k=2, update_snapshots=True)
        run(kind, options, k=2)
        assert main(["report", "run", "--out=page.html"]) == 0
        return project.root / "page.html"

    return page_of


def test_a_question_shows_an_agents_reply_its_calls_and_what_it_saw(page_of, visit):
    page = page_of(Agent, {"fault": "find"})

    said = words(visit(page, "view=questions"), "#question")
    for part in ("baseline: shown", ": not shown", "No idea.", 'searchNotes(query="nothing")', "Be brief."):
        assert part in said
    assert "The agent read its memory" in said and "rank" not in said
    tab = visit(page)
    assert "looked up, not found" in words(tab, "#causes") and "Reply latency" in words(tab, "#latency")
    assert tab.locator("#recall-k").count() == 0


def test_a_context_is_not_cut_to_k_and_is_drawn_by_age(page_of, visit):
    page = page_of(Window, {"turns": 4})

    shown = lines(visit(page, "view=questions"), ".memories .text:not(.match .text)")
    assert [text.split()[-3] for text in shown] == ["box8", "box9", "box10", "box11"]
    tab = visit(page)
    assert (tab.locator("#ages polyline").count(), tab.locator("#kept-tokens circle").count()) == (2, 2)
