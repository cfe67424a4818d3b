"""The store browser, on the page of an audit and in a run's report."""

import json
from collections import Counter
from datetime import datetime

import pytest

from pytest_memorybench.reports.html.stores import store_page
from pytest_memorybench.scoring.store.listing import Flaw, Held, Listing
from tests.report.building import Search, answered, data_of, make_run, read, report
from tests.report.reading import follow, lines, words

pytestmark = pytest.mark.needs("playwright")
UNSUPPORTED = Flaw("unsupported", "Nothing that was said supports it.")


def copy_of(index):
    return Flaw("duplicate", f"It repeats memory {index}.", index)


def store_of(*memories, turns=None):
    counts = Counter(flaw.kind for memory in memories for flaw in memory.flaws)
    return Listing(len(memories), dict(counts), list(memories), turns or {})


ANA = store_of(
    Held(0, "Ana keeps bees.", datetime(2024, 5, 1), ("t1",)),
    Held(1, "Ana owns a yacht.", flaws=(UNSUPPORTED,)),
    Held(2, "Ana is a keeper of bees.", turns=("t1",), flaws=(copy_of(0),)),
    Held(3, "Ana: I moved to Graz.", turns=("t2",)),
    turns={"t1": "Ana: My bees swarmed today."},
)
BO = store_of(
    Held(4, "Bo likes tea (green)."),
    *(Held(index, "Bo likes tea (green).", flaws=(copy_of(4),)) for index in (5, 6, 7)),
    Held(8, "Bo's key is sk-***.", flaws=(Flaw("secret", "It holds an API key."),)),
    Held(9, "Bo has no bees."),
)


@pytest.fixture
def audit(tmp_path, visit):
    def open_audit(stores, fragment="", title="Audit", notes=(), without_logs=(), **screen):
        page = tmp_path / "audit.html"
        page.write_text(store_page(title, stores, notes, without_logs), encoding="utf-8")
        return visit(page, fragment, **screen)

    return open_audit


def shown(tab):
    return [int(index) for index in lines(tab, ".held .rank")]


def test_shares_count_only_the_memories_that_could_be_checked(audit):
    tab = audit({"ana": ANA, "bo": BO}, notes=["There are no logs of bo."], without_logs=["bo"])
    assert words(tab, ".notice") == "There are no logs of bo."
    assert lines(tab, ".tile strong") == ["10", "40.0%", "25.0%", "10.0%"]
    assert "1 of 4 with logs" in words(tab, "#share-unsupported")
    assert lines(tab, "#owners tr") == [
        "user memories duplicate unsupported secret",
        "bo 6 50.0% no logs 16.7%",
        "ana 4 25.0% 25.0% 0.0%",
    ]
    assert lines(tab, ".groups li") == ["4 times Bo likes tea (green). bo", "2 times Ana keeps bees. ana"]
    assert tab.locator("#part").count() == 0
    follow(tab, tab.locator("#owners a").first.click)
    assert "not available" in words(tab, "#share-unsupported") and shown(tab) == [5, 6, 7, 8]


def test_memories_are_chosen_by_finding_user_group_and_words(audit):
    tab = audit({"ana": ANA, "bo": BO})
    assert shown(tab) == [1, 2, 5, 6, 7, 8]
    follow(tab, tab.locator("#finding-duplicate").click)
    assert shown(tab) == [2, 5, 6, 7]
    assert words(tab, ".held .flaw") == "duplicate It repeats memory 0. See all copies"
    assert words(tab, ".held .match") == "from turn t1 Ana: My bees swarmed today."
    follow(tab, lambda: tab.locator(".held .flaw a").first.press("Enter"))
    assert shown(tab) == [0, 2] and tab.evaluate("document.activeElement.id") == "stored-memories"
    follow(tab, lambda: tab.select_option("#store", ""))
    tab.locator("#search-find").press_sequentially("(GREEN tea")
    assert shown(tab) == [4, 5, 6, 7] and lines(tab, ".held li:first-child mark") == ["tea", "(green"]
    tab.fill("#search-find", "bees")
    assert shown(tab) == [0, 2, 9]
    follow(tab, lambda: tab.select_option("#store", "bo"))
    assert shown(tab) == [9]
    tab.reload()
    assert shown(tab) == [9]


def test_every_memory_and_user_of_a_large_store_can_be_reached(audit):
    stores = {f"user-{n}": store_of(Held(n, f"Fact {n}.", flaws=(UNSUPPORTED,))) for n in range(420)}
    tab = audit(stores)
    assert shown(tab) == list(range(50))
    follow(tab, tab.locator("#page-next").click)
    assert shown(tab) == list(range(50, 100))
    tab.fill("#page-number", "99")
    follow(tab, lambda: tab.press("#page-number", "Enter"))
    assert shown(tab) == list(range(400, 420))
    tab.fill("#search-who", "r-417")
    follow(tab, tab.locator("#owners a").click)
    assert shown(tab) == [417]


def test_a_part_of_a_store_is_called_a_part(audit):
    part = Listing(5000, {"duplicate": 700, "secret": 1}, BO.memories[:3])
    tab = audit({"bo": part})
    assert words(tab, "#part").startswith("This page holds 3 of 5,000 memories, with 2 of 701 findings.")
    assert lines(tab, ".tile strong") == ["5,000", "14.0%", "<0.1%"]
    assert words(tab, ".times") == "at least 3 times"


@pytest.mark.parametrize("stores", [{}, {"": store_of()}])
def test_an_empty_store_has_a_page(audit, stores):
    assert lines(audit(stores), ".tile strong") == ["0"]


def test_a_stores_text_stays_text_on_a_narrow_screen(audit):
    markup = '</script><!--<img src=x onerror="document.title=1"><b>$title</b>'
    texts = [markup, "a\u202eb\x00c\x1b", "half \ud83d", "x" * 300_000, "היא גרה בחיפה.", ""]
    flaws = (Flaw("not-prose", markup),)
    store = store_of(*(Held(n, text, None, (markup,), flaws) for n, text in enumerate(texts)), turns={markup: markup})
    # Both halves of a pair are shown as the same character.
    stores = {markup: store, "": BO, "constructor": ANA, chr(0xD800): ANA, chr(0xD801): BO, "y" * 5000: BO}
    tab = audit(stores, title=markup + "\udc00", notes=[markup], width=340, scheme="dark")
    said = lines(tab, ".held .said")
    assert said[:3] == [markup, "a⟨U+202E⟩b⟨U+0000⟩c⟨U+001B⟩", "half \ufffd"]
    assert said[4:6] == [texts[4], "This memory has no text."]
    assert tab.locator(".held .said .text").nth(4).evaluate("node => getComputedStyle(node).direction") == "rtl"
    tab.locator(".held button").click()
    assert words(tab, ".unfolded").endswith("the export has all 300,000 characters.")
    assert tab.locator("img, b").count() == 0 and tab.title().startswith(markup)
    assert tab.evaluate("document.documentElement.scrollWidth") <= 340
    for place, first in enumerate([0, 5, 1, 1, 5, 5], 1):
        follow(tab, lambda place=place: tab.select_option("#store", index=place))
        assert shown(tab)[0] == first


def test_a_question_says_what_was_stored_and_leads_to_those_memories(tmp_path, visit):
    asked = answered(False, "not-stored")
    asked.evidence = "t1", "t9"
    asked.row |= {"stored": ("t1",)}
    first = [asked, Search(row={"stored": (), "listing": BO}), Search(row={"listing": ANA})]
    second = [Search(row={"listing": BO}), Search(), Search()]
    tab = visit(report(make_run(tmp_path / "run", first, second)))
    assert "evidence not stored" in lines(tab, "#causes .legend")
    follow(tab, tab.locator("#cause-not-stored-single-hop").click)
    assert lines(tab, ".turn .pill:first-child") == ["stored →", "not stored"]
    follow(tab, tab.locator(".turn a.pill").click)
    assert shown(tab) == [0, 2]
    follow(tab, tab.go_back)
    follow(tab, tab.locator("#to-store").click)
    assert shown(tab) == [0, 1, 2, 3]
    assert lines(tab, "#owners a") == ["h1", "h0"]


def test_only_a_result_with_listings_has_stores(tmp_path, visit):
    plain = make_run(tmp_path / "plain", [Search()], provider="plain")
    tab = visit(report(plain), "view=stores&q=q0")
    assert lines(tab, ".masthead nav a") == ["Overview", "Questions", "Runs"]
    assert "store" not in words(tab, "#question")
    listing = make_run(tmp_path / "listing", [Search(row={"listing": ANA})])
    tab = visit(report(plain, listing), "view=stores&provider=plain")
    assert words(tab, "main .absent") == "plain did not list its memories in this run."
    follow(tab, tab.locator("#result-1").click)
    assert shown(tab) == [1, 2]


def test_large_stores_leave_out_sound_memories_first(tmp_path):
    def large(name):
        sound = [Held(n, f"{name} {n} {'é' * 1000}") for n in range(3000)]
        return store_of(*sound, Held(3000, "A copy.", flaws=(copy_of(2999),)), Held(3001, "No.", flaws=(UNSUPPORTED,)))

    page = report(make_run(tmp_path / "run", [Search(row={"listing": large(name)}) for name in "ab"]))
    assert page.stat().st_size < 3_300_000
    stores = data_of(page)["boards"][0]["columns"][0]["stores"]
    assert len(stores) == 2
    for store in stores:
        indexes = [memory[0] for memory in store["memories"]]
        assert store["total"] == 3002 and 600 < len(indexes) < 750 and indexes[-3:] == [2999, 3000, 3001]


def test_a_store_that_got_worse_is_quoted_and_loses_no_question(tmp_path, visit):
    def run(name, share, **gate):
        rows = [{"listing": BO}, {"listing": ANA}, *[{}] * 10]
        searches = [Search(metrics={"store_duplicates": share}, row=row) for row in rows]
        return make_run(tmp_path / name, searches, baseline=tmp_path / "baselines", **gate)

    run("before", 0.0, update=True)
    after = run("after", 0.5)
    summary = read(after / "summary.json")
    summary["results"][0]["junk"] = ['Stored 4 times: "<b>Bo</b> likes tea."']
    (after / "summary.json").write_text(json.dumps(summary), encoding="utf-8")
    tab = visit(report(after), width=340)
    assert words(tab, ".lead").startswith("The store got worse overall")
    assert lines(tab, "#junk li") == ['Stored 4 times: "<b>Bo</b> likes tea."']
    follow(tab, tab.locator("#move-overall").click)
    assert shown(tab) == [5, 6, 7, 8, 1, 2]
    assert tab.evaluate("document.documentElement.scrollWidth") <= 340
    follow(tab, tab.locator("#view-questions").click)
    assert lines(tab, "#show-lost .tally, #show-slipped .tally") == ["0"]
