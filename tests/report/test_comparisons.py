"""In a real browser: the page shows the comparison that its label names."""

import json

import pytest

from pytest_memorybench.cli.main import main
from pytest_memorybench.models.budget import Spend
from pytest_memorybench.scoring.hits import Hit
from tests.fake_openai import FakeOpenAI
from tests.report.building import (
    FOUND,
    NOT_FOUND,
    Search,
    answered,
    failed_search,
    make_run,
    read,
    report,
    skipped_search,
)
from tests.report.reading import follow, lines, listed, words

pytestmark = pytest.mark.needs("playwright")
SLIPPED = (*[Hit("Bo: Yes.", ("t0",))] * 4, FOUND[1])
SUNK = (*NOT_FOUND * 11, FOUND[1])
WHOLE_HISTORY = (Hit("Chatter. " * 1000, ("s1",), evidence=("t1",)),)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The baseline has every question's evidence at rank 2. `after` lost that of q0 to q2, and q3's is at rank 12."""
    folder = tmp_path_factory.mktemp("comparisons")
    baseline = folder / "snapshots"
    make_run(folder / "before", [Search()] * 6, k=30, baseline=baseline, update=True)
    make_run(
        folder / "after", [*[Search(NOT_FOUND)] * 3, Search(SUNK), Search(SLIPPED), Search()], k=30, baseline=baseline
    )
    make_run(folder / "blind", [Search(NOT_FOUND)] * 6, k=30, provider="blind")
    make_run(folder / "stray", [Search(NOT_FOUND)] * 6, k=30)
    return folder


def test_one_run_shows_the_baselines_values_and_ranks(runs, visit):
    tab = visit(report(runs / "after"), "q=q3")
    assert lines(tab, ".turn .pill") == ["baseline: rank 2", "store: rank 12, within 72 tokens"]
    baseline, run = lines(tab, ".side")
    assert baseline.startswith("the baseline ") and "mrr 0.5 " in baseline and "Retrieved 2 memories" in baseline
    assert "mrr 0.083▼" in run and "recall@1k_tokens 1 " in run
    assert tab.locator(".side .delta.good").count() == 0
    tab = visit(report(runs / "after"), "q=q0")
    assert lines(tab, ".turn .pill") == ["baseline: rank 2", "store: not retrieved"]
    assert lines(tab, ".side .values")[0].startswith("recall@10 1 ")


def test_a_question_that_only_slipped_is_not_lost_as_in_the_summary(runs, visit):
    tab = visit(report(runs / "after"))
    follow(tab, tab.get_by_role("link", name="See 4 lost questions").first.click)
    assert listed(tab) == sorted(each["id"] for each in read(runs / "after" / "summary.json")["results"][0]["lost"])
    tab = visit(report(runs / "after"), "view=questions&show=slipped")
    assert listed(tab) == ["q4"] and "mrr 0.2▼" in lines(tab, ".side")[1]


def test_a_question_lost_against_the_baseline_is_not_drawn_against_another_provider(runs, visit):
    tab = visit(report(runs / "after", runs / "blind"), "q=q3")
    assert lines(tab, ".side h3") == ["the baseline", "store missed"]
    assert tab.locator(".side .delta.good").count() == 0
    follow(tab, lambda: tab.select_option("#against", "provider"))
    assert lines(tab, ".side h3") == ["blind missed", "store missed"]
    assert "recall@1k_tokens 1▲" in lines(tab, ".side")[1]
    assert words(tab, "#question .meta").endswith("against blind")


def test_an_earlier_run_stands_for_the_baseline_only_if_it_has_its_scores(runs, visit):
    tab = visit(report(runs / "before", runs / "after"), "q=q3")
    assert lines(tab, ".side h3") == ["store (before) passed", "store (after) missed"]
    tab = visit(report(runs / "stray", runs / "after"), "q=q3")
    assert lines(tab, ".side h3") == ["the baseline", "store (after) missed"]
    assert "store (before) does not have the baseline's scores" in words(tab, "#question .notice")
    follow(tab, lambda: tab.select_option("#against", "before"))
    assert "recall@1k_tokens 1▲" in lines(tab, ".side")[1]


def test_runs_that_do_not_compare_get_no_arrows(runs, tmp_path, visit):
    shallow = make_run(tmp_path / "shallow", [Search(NOT_FOUND)] * 6)
    tab = visit(report(runs / "before", shallow), "q=q0")
    assert (tab.locator(".side").count(), tab.locator(".side .delta").count()) == (2, 0)
    assert "Not compared with store (before)" in words(tab, "#question .notice")


def test_the_diagnosis_leads_to_its_questions(tmp_path, visit):
    baseline = tmp_path / "snapshots"
    make_run(tmp_path / "before", [Search()] * 4, baseline=baseline, update=True)
    run = make_run(tmp_path / "after", [Search(NOT_FOUND)] * 4, baseline=baseline)
    summary = read(run / "summary.json") | {"commands": {"bisect": "memorybench bisect run --good=<b>"}}
    summary["results"][0]["patterns"] = ["4 of 4 are short."]
    summary["results"][0]["lost"][0]["stage"] = "cut-off"
    (run / "summary.json").write_text(json.dumps(summary), encoding="utf-8")
    tab = visit(report(run))
    assert (lines(tab, "#patterns li"), lines(tab, "#stages a")) == (["4 of 4 are short."], ["1 cut-off"])
    assert "For the other 3, run memorybench diagnose" in words(tab, "#stages")
    tab.click("#commands summary")
    assert words(tab, "#commands dd") == "memorybench bisect run --good=<b>"

    stages = {"q0": "outranked", "q1": "not-stored", "q2": "not-stored", "q3": "not-stored"}
    questions = [{"id": key, "stage": stage, "reason": f"Probed <i>{key}"} for key, stage in stages.items()]
    diagnosis = {"format": 1, "questions": questions, "patterns": ["4 of 4 are old."]}
    (run / "diagnosis.json").write_text(json.dumps(diagnosis), encoding="utf-8")
    tab = visit(report(run))
    assert lines(tab, "#patterns li, #stages a") == ["4 of 4 are old.", "3 not-stored", "1 outranked"]
    follow(tab, tab.locator("#stages a").first.click)
    assert (listed(tab), words(tab, ".stage")) == (["q1", "q2", "q3"], "not-stored Probed <i>q1")


def test_a_larger_context_does_not_lead_and_its_size_and_warning_are_on_show(tmp_path, visit):
    small = make_run(tmp_path / "small", [Search(), Search(NOT_FOUND)] * 2)
    large = make_run(tmp_path / "large", [Search(WHOLE_HISTORY)] * 4, provider="all", warnings=["It has it all."])
    tab = visit(report(small, large))
    assert tab.input_value("#metric") == "recall@1k_tokens"
    assert lines(tab, ".scores tbody:first-of-type .score") == ["0.500", "0.000"]
    assert "Warning for all: It has it all." in lines(tab, "main > .notice")
    follow(tab, lambda: tab.select_option("#metric", "recall@10"))
    assert lines(tab, ".scores tbody:first-of-type tr")[1].endswith(" 4 2,250")
    assert "At equal size, see recall@1k_tokens" in words(tab, "#scores .notice")


def test_more_than_two_results_are_ranked_at_equal_tokens_with_ties(tmp_path, visit):
    def finding(name, found, seconds):
        searches = [Search(FOUND if number < found else NOT_FOUND, seconds=seconds) for number in range(8)]
        return make_run(tmp_path / name, searches, provider=name)

    everything = make_run(tmp_path / "all", [Search(WHOLE_HISTORY, seconds=0.5)] * 8, provider="all")
    broken = make_run(tmp_path / "broken", [Search()] * 7 + [skipped_search()], provider="broken")
    page = report(everything, finding("near", 7, 0.01), finding("sharp", 8, 0.2), broken)
    tab = visit(page)
    assert words(tab, "#ranking h2") == "Ranking on notes by recall@1k_tokens"
    rows = [lines(row, "td, th") for row in tab.locator("#ranking tbody tr").all()]
    # One question in eight may differ by chance. `all` is worse than `near` in every way.
    assert [(*row[:2], row[3], *row[5:7]) for row in rows] == [
        ("=1", "sharp *", "1.000", "14", "200 ms"),
        ("=1", "near *", "0.875", "13", "10 ms"),
        ("3", "all", "0.000", "2,250", "500 ms"),
    ]
    assert "Not ranked: broken on notes is incomplete." in lines(tab, "#ranking li")
    follow(tab, tab.get_by_role("link", name="near", exact=True).click)
    assert (words(tab, ".subject strong"), words(tab, "#ranking [aria-current] th")) == ("near on notes", "near *")
    assert visit(page, width=360).evaluate("document.documentElement.scrollWidth") <= 360
    assert visit(report(everything, tmp_path / "near")).locator("#ranking").count() == 0


@pytest.mark.parametrize("first", [[skipped_search()] * 6, [Search()] * 5 + [failed_search()]])
def test_providers_are_compared_though_the_first_was_skipped_or_is_incomplete(runs, tmp_path, visit, first):
    page = report(make_run(tmp_path / "first", first, k=30, provider="hosted"), runs / "before", runs / "blind")
    assert words(visit(page, "provider=blind"), ".tile").endswith("−1.000 against store")
    assert words(visit(page, "provider=store&against=provider"), ".tile").endswith("+1.000 against blind")


def test_with_repeats_a_count_is_of_the_questions_that_it_opens(tmp_path, visit):
    wrong, unfound = answered(False, "misanswered"), answered(False, "not-retrieved", NOT_FOUND)
    repeats = [[wrong, wrong, third, failed_search(), answered(True)] for third in (answered(True), unfound, wrong)]
    tab = visit(report(make_run(tmp_path / "run", *repeats, answers={"judge": "rules"})))
    assert words(tab, ".lead").startswith("1 of 5 questions ended in an error")
    bars = {bar.get_attribute("title"): bar.get_attribute("id") for bar in tab.locator("#causes .stack a").all()}
    assert list(bars) == ["single-hop: 1 evidence not retrieved", "single-hop: 3 misanswered"]
    for bar, ids in zip(bars.values(), (["q2"], ["q0", "q1", "q2"]), strict=True):
        follow(tab, tab.locator(f"#{bar}").click)
        assert listed(tab) == ids
        follow(tab, tab.go_back)
    follow(tab, tab.get_by_role("link", name="See 1 question with errors").click)
    assert (listed(tab), words(tab, "#show-error .tally")) == (["q3"], "1")


def test_the_cost_plot_places_each_run_at_its_cost_without_the_judges(tmp_path, visit):
    def priced(name, found, *spending):
        spent = [Spend("notes", name, phase, "m", 1, cached, cost=cost) for phase, cost, cached in spending]
        searches = [Search()] * found + [Search(NOT_FOUND)] * (4 - found)
        return make_run(tmp_path / name, searches, provider=name, spending=spent)

    tab = visit(
        report(
            priced("cheap", 1, ("ingest", 0.25, 0), ("judge", 9, 0)),
            priced("dear", 4, ("ingest", 0.75, 0), ("answer", 0.25, 0)),
            priced("unpriced", 2, ("ingest", None, 0)),
            priced("warm", 2, ("ingest", 0.5, 1)),
        )
    )
    grid = tab.locator("#quality-cost .grid").first
    left, right = (float(grid.get_attribute(end)) for end in ("x1", "x2"))
    dots = [(float(dot.get_attribute("cx")), dot.text_content()) for dot in tab.locator("#quality-cost .dot").all()]
    assert [(x - left) / (right - left) for x, _ in dots] == [0.25, 1]
    assert [(title.split(" (")[0], title.split()[-1]) for _, title in dots] == [
        ("cheap: 0.250", "$0.25"),
        ("dear: 1.000", "$1.00"),
    ]
    assert lines(tab, "#quality-cost .absent li") == [
        "Not available for unpriced: a model's price is unknown.",
        "Not available for warm: some replies came from the cache.",
    ]


def test_a_model_judges_reasons_are_shown_and_its_scores_stand_in_a_table_of_their_own(red_gate, tmp_path, visit):
    by_rules = red_gate[1].folder
    reply = json.dumps({"reason": "Close <b>enough</b> for me.", "verdict": "CORRECT"})
    with FakeOpenAI(reply=lambda request: reply) as server:
        flags = (f"--out={tmp_path / 'model'}", f"--judge={server.spec()}", "--similarity=off")
        assert main(["score", str(by_rules), *flags]) == 0
    page = report(by_rules, tmp_path / "model")
    earlier, later = lines(visit(page, "q=h0-q000"), ".answer")
    assert later.endswith("Judge: Close <b>enough</b> for me.") and "Close" not in earlier

    tab = visit(page, "metric=accuracy")
    assert lines(tab, "#scores h3") == ["judge rules", "judge fake"]
    assert [len(lines(table, "tbody:first-of-type tr")) for table in tab.locator(".scores").all()] == [1, 1]
    assert lines(tab, "tbody:first-of-type .score") == ["0.667", "1.000"]
    assert "another answerer or judge" in words(tab, "#quality-latency .absent")
    follow(tab, lambda: tab.select_option("#metric", "recall@10"))
    assert (lines(tab, "#scores h3"), lines(tab, "tbody:first-of-type .score")) == ([], ["0.667", "0.667"])
