"""The page in a real browser."""

import re

import pytest

from pytest_memorybench.models.budget import Spend
from pytest_memorybench.scoring.hits import Hit
from pytest_memorybench.storage.rows import Judgement
from tests.report.building import (
    GOLD_TURN,
    NOT_FOUND,
    Search,
    failed_search,
    kill,
    make_run,
    report,
    skipped_search,
    untraceable_search,
)
from tests.report.reading import follow, listed, words

pytestmark = pytest.mark.needs("playwright")
TEMPORAL = ["h0-q004", "h0-q005", "h1-q004", "h1-q005"]
MARKUP = '</script><!--<img src=x onerror="document.title=1"><b>$title</b>'


def test_one_click_leads_from_a_red_gate_to_its_cause(red_gate, visit):
    tab = visit(red_gate[2])
    assert words(tab, "h1") == "Regression"
    assert re.match(r"temporal recall@10 1\.000 → 0\.000 \(0\.000 to 0\.\d+\) −1\.000 n=4 ", words(tab, ".move"))
    assert 'option miss not set → ["box8", "box10"]' in words(tab, ".changed")
    assert re.fullmatch(r"recall@10 0\.667 0\.\d+ to 0\.\d+ · n=12 −0\.333 against the baseline", words(tab, ".tile"))
    assert tab.locator("#causes .stack a").get_attribute("title").startswith("temporal: 4 ")
    follow(tab, tab.get_by_role("link", name="See 4 lost questions").first.click)
    assert listed(tab) == TEMPORAL
    assert words(tab, "#question h2") == "What is in box8 of room0?"
    assert re.search(r"Gold indigo Evidence .*\(before\): rank 1, .*\(after\): not retrieved", words(tab, ".facts"))
    before, after = tab.locator(".side").all()
    assert before.locator("li.evidence mark").inner_text() == "In room0 I keep indigo inside box8 these days."
    reason = next(row for row in red_gate[1].rows if row["id"] == "h0-q004")["verdict"]["reason"]
    for text in ("The search returned nothing.", "I do not know.", "wrong", f"Judge: {reason}"):
        assert text in after.inner_text()
    follow(tab, tab.go_back)
    assert words(tab, "h1") == "Regression"


def test_filters_narrow_the_list(tmp_path, visit):
    baseline, temporal = tmp_path / "snapshots", Search(NOT_FOUND, "temporal", text="When was the Fair?")
    make_run(tmp_path / "before", [Search(), Search(NOT_FOUND), temporal, Search()], baseline=baseline, update=True)
    after = make_run(tmp_path / "after", [Search(NOT_FOUND), Search(), temporal, Search()], baseline=baseline)
    tab = visit(report(after), "view=questions")
    assert "memorybench report before RUN" in words(tab, ".hint")
    for show, ids in {"lost": ["q0"], "won": ["q1"], "error": [], "missed": ["q0", "q2"]}.items():
        follow(tab, tab.locator(f"#show-{show}").click)
        assert listed(tab) == ids
    follow(tab, lambda: tab.select_option("#category", "single-hop"))
    assert listed(tab) == ["q0"]
    follow(tab, lambda: tab.select_option("#category", ""))
    tab.fill("#search", "fair WHEN")
    assert listed(tab) == ["q2"]
    tab.reload()
    assert (listed(tab), tab.input_value("#search")) == (["q2"], "fair WHEN")


def test_a_pass_that_fails_the_run_does_not_read_as_a_pass(tmp_path, visit):
    baseline = tmp_path / "snapshots"
    make_run(tmp_path / "all", [Search()] * 4, baseline=baseline, update=True)
    tab = visit(report(make_run(tmp_path / "some", [Search()] * 2, baseline=baseline, fail_on=["partial"])))
    assert (words(tab, "h1"), words(tab, ".status .pill")) == ("Failed", "failed")
    assert "--mb-fail-on=partial" in words(tab, ".lead")
    assert "This run is a selection" in words(tab, "#verdict")
    assert tab.title().startswith("store on notes: failed (pass)")


def test_the_keyboard_reaches_each_question_and_each_has_a_link(red_gate, visit):
    tab = visit(red_gate[2])
    for _ in range(4):
        tab.keyboard.press("Tab")
    assert words(tab, ":focus") == "See 4 lost questions"
    follow(tab, lambda: tab.keyboard.press("Enter"))
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp"):
        tab.keyboard.press(key)
    assert words(tab, "#question h2") == "What is in box8 of room1?"
    link = tab.get_by_title("Link to this question").get_attribute("href")
    assert words(visit(red_gate[2], link[1:]), "#question h2") == "What is in box8 of room1?"
    assert "no question gone" in words(visit(red_gate[2], "q=gone&view=constructor&show=x&metric=x"), ".panes")
    follow(tab, lambda: tab.select_option("#category", "temporal"))
    assert listed(tab) == TEMPORAL


def test_a_long_list_opens_at_the_linked_question_and_a_long_memory_at_its_evidence(tmp_path, visit):
    long = Hit(f"{'Chatter. ' * 200}{GOLD_TURN}{' More.' * 200} The end.", ("s1",), evidence=("t1",))
    searches = [*[Search()] * 150, Search((*NOT_FOUND * 19, long, *NOT_FOUND)), *[Search()] * 60]
    tab = visit(report(make_run(tmp_path / "run", searches, k=30)), "q=q150")
    assert tab.locator(".rank").all_inner_texts() == [*map(str, range(1, 11)), "20"]
    assert (words(tab, "mark"), "The end." in words(tab, "li.evidence")) == (GOLD_TURN, False)
    tab.click("li.evidence button")
    assert "The end." in words(tab, "li.evidence")
    tab.get_by_role("button", name="Show all 21").click()
    tab.get_by_role("button", name="Show more (11 left)").click()
    assert (tab.locator(".rank").count(), len(listed(tab))) == (21, 211)


def test_markup_stays_text_everywhere(tmp_path, visit):
    answered = {"answer": MARKUP, "verdict": Judgement(False, MARKUP), "cause": MARKUP, "history": MARKUP}
    hostile = Search((Hit(MARKUP, (MARKUP,), evidence=("t1",)),), MARKUP, text=MARKUP, row=answered)
    searches = [hostile, Search(category="constructor"), Search(category="__proto__"), failed_search(MARKUP)]
    names = {"provider": MARKUP, "dataset": MARKUP, "options": {MARKUP: MARKUP}, "warnings": [MARKUP]}
    page = report(make_run(tmp_path / "run", searches, **names))
    tab = visit(page)
    assert tab.locator(".slice").all_inner_texts() == ["overall", MARKUP, "__proto__", "constructor"]
    for view in ("runs", "overview", "questions"):
        follow(tab, tab.locator(f"#view-{view}").click)
        assert MARKUP in words(tab, "main")
        assert tab.locator("img, b").count() == 0
    assert [words(tab, part) for part in ("#question h2", ".answer .text", ".memories .text")] == [MARKUP] * 3
    assert tab.title() == f"{MARKUP} on {MARKUP}: incomplete · memorybench"


def test_the_policy_stops_a_script_that_is_not_the_pages_own(red_gate, tmp_path, browser_tab):
    edited = tmp_path / "edited.html"
    text = red_gate[2].read_text(encoding="utf-8")
    edited.write_text(text.replace("</body>", "<script>document.title = 'ran'</script></body>"), encoding="utf-8")
    browser_tab.goto(edited.as_uri())
    assert (words(browser_tab, "h1"), "regression" in browser_tab.title()) == ("Regression", True)


def test_every_score_of_a_killed_run_is_marked(tmp_path, visit):
    tab = visit(report(kill(make_run(tmp_path / "run", [Search(), Search(NOT_FOUND)] * 8 + [Search()]))))
    assert words(tab, "h1") == "Incomplete"
    for place in ("a.tile", "td.score", ".plot:has(.chart, .rows)"):
        texts = tab.locator(place).all_inner_texts()
        assert texts and all("incomplete" in text for text in texts), place


def test_what_is_not_available_is_not_drawn(tmp_path, visit):
    spent = [Spend("notes", "store", "ingest", "m", 1, cost=0.25)]
    # One in sixteen is 0.0625, which the terminal rounds to 0.062.
    traced = make_run(tmp_path / "traced", [Search(), *[Search(NOT_FOUND)] * 15], spending=spent)
    tab = visit(report(traced, make_run(tmp_path / "facts", [untraceable_search()] * 16, provider="facts")))
    rows = [" ".join(row.split()) for row in tab.locator(".scores tbody:first-of-type tr").all_inner_texts()]
    assert re.fullmatch(r"overall store 0\.062 0\.\d+ to 0\.\d+ 16 6", rows[0])
    assert rows[1] == "facts not available: the memories cannot be traced to turns"
    for plot in ("#recall-k", "#recall-tokens", "#quality-latency", "#quality-cost"):
        assert (tab.locator(f"{plot} .marks").count(), "Not available for facts" in words(tab, plot)) == (1, True)
    tab.click("#quality-cost summary")
    assert words(tab, "#quality-cost tbody").startswith("store $0.25 0.062")
    follow(tab, tab.locator("#result-1").click)
    assert words(tab, ".tile").startswith("recall@10 not available")


def test_the_page_opens_on_the_result_that_failed(tmp_path, visit):
    runs = [
        make_run(tmp_path / "fine", [Search()] * 2),
        make_run(tmp_path / "broken", [failed_search(), failed_search()], dataset="mail"),
        make_run(tmp_path / "skipped", [skipped_search()] * 2, provider="hosted", dataset="wiki"),
    ]
    tab = visit(report(*runs))
    assert (words(tab, "h1"), words(tab, ".subject strong")) == ("Incomplete", "store on mail")
    follow(tab, tab.get_by_role("link", name="See 2 errors").click)
    assert (listed(tab), words(tab, ".side .notice")) == (["q0", "q1"], "the store is down")
    assert "KEY is not set." in words(visit(report(*runs), "dataset=wiki"), "#verdict")


def test_a_phone_in_dark_mode_shows_one_pane_and_never_scrolls_sideways(red_gate, visit):
    tab = visit(red_gate[2], width=360, scheme="dark")
    shade = tab.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", shade))) < 40
    for target in ("#view-runs", "#view-overview", ".move .button", "#listing a"):
        follow(tab, tab.locator(target).first.click)
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360, target
    assert (tab.is_visible("#question"), tab.is_visible("#listing")) == (True, False)
    follow(tab, tab.locator(".back").click)
    assert (tab.is_visible("#question"), tab.is_visible("#listing")) == (False, True)
