"""In a real browser: the page keeps the reader's place."""

import pytest

from tests.report.building import NOT_FOUND, Search, make_run, report
from tests.report.reading import follow, listed, words

pytestmark = pytest.mark.needs("playwright")


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """Two providers on `notes`, whose 150 questions ask for a key or a hat, and one on `mail`, which has 160."""
    folder = tmp_path_factory.mktemp("place")
    texts = ["Where is the key?", "Where is the hat?"] * 75
    return report(
        make_run(folder / "store", [Search(text=text) for text in texts]),
        make_run(folder / "blind", [Search(NOT_FOUND, text=text) for text in texts], provider="blind"),
        make_run(folder / "mail", [Search(text="Who wrote?")] * 160, dataset="mail"),
    )


def test_a_link_to_a_question_finds_its_dataset(page, visit):
    tab = visit(page, "q=q155")
    assert (words(tab, ".status .muted"), words(tab, "#question h2")) == ("store on mail", "Who wrote?")
    # Both datasets have a q0, and the list stays with the one on show.
    follow(tab, tab.locator("#q-0").click)
    assert words(tab, "#question h2") == "Who wrote?"
    assert "notes has no question q155" in words(visit(page, "dataset=notes&q=q155"), ".panes")


def test_back_and_a_reload_return_to_the_same_height_and_open_folds(page, visit):
    tab = visit(page)
    tab.click("#recall-k summary")
    link = tab.locator("#histories a").first
    link.scroll_into_view_if_needed()
    height = tab.evaluate("scrollY")
    follow(tab, link.click)
    assert (height > 300, tab.evaluate("scrollY")) == (True, 0)
    follow(tab, tab.go_back)
    assert (tab.evaluate("scrollY"), tab.is_visible("#recall-k table")) == (height, True)
    tab.evaluate("scrollTo(0, 200)")
    tab.reload()
    assert tab.evaluate("scrollY") == 200


@pytest.mark.parametrize("way_back", ["browser", "link"])
def test_a_phone_returns_from_a_question_to_its_place_in_the_list(page, visit, way_back):
    tab = visit(page, "view=questions", width=360)
    tab.get_by_role("button", name="Show more").click()
    tab.locator("#q-130").scroll_into_view_if_needed()
    height = tab.evaluate("scrollY")
    follow(tab, tab.locator("#q-130").click)
    assert tab.evaluate("scrollY") == 0
    follow(tab, tab.go_back if way_back == "browser" else tab.locator(".back").click)
    assert (tab.evaluate("scrollY"), tab.evaluate("document.activeElement.id")) == (height, "q-130")


def test_another_provider_or_view_keeps_the_metric_the_filters_and_the_question(page, visit):
    tab = visit(page, "metric=mrr")
    follow(tab, tab.locator("#view-questions").click)
    tab.fill("#search", "hat")
    follow(tab, tab.locator("#q-5").click)
    follow(tab, tab.locator("#result-1").click)
    assert (words(tab, ".status .muted"), words(tab, "#question .meta a")) == ("blind on notes", "q5")
    follow(tab, tab.locator("#view-overview").click)
    assert tab.input_value("#metric") == "mrr"
    follow(tab, tab.locator("#view-questions").click)
    assert (words(tab, "#question .meta a"), tab.input_value("#search")) == ("q5", "hat")
    follow(tab, tab.locator("#result-2").click)
    assert (words(tab, "#question .meta a"), len(listed(tab))) == ("q0", 100)


def test_a_search_is_one_step_back_and_keeps_a_question_that_still_matches(page, visit):
    tab = visit(page, "q=q5")
    tab.locator("#search").press_sequentially("hat")
    assert (words(tab, "#question .meta a"), listed(tab)[:2]) == ("q5", ["q1", "q3"])
    tab.fill("#search", "q8")
    assert words(tab, "#question .meta a") == "q8"
    follow(tab, tab.go_back)
    assert (words(tab, "#question .meta a"), tab.input_value("#search")) == ("q5", "")
    follow(tab, tab.go_forward)
    assert (tab.input_value("#search"), listed(tab)[:2]) == ("q8", ["q8", "q80"])
