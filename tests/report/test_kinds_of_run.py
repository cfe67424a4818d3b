"""In a real browser: each verdict and each kind of run reads as what it is."""

import subprocess
from pathlib import Path

import pytest

from pytest_memorybench.cli.main import main
from pytest_memorybench.scoring.hits import Hit
from pytest_memorybench.storage.manifest import HistoryRecord, RecordedCalls
from pytest_memorybench.storage.rows import UNDER_LOAD
from tests.report.building import FOUND, NOT_FOUND, Search, answered, kill, make_run, report
from tests.report.reading import follow, lines, listed, words

pytestmark = pytest.mark.needs("playwright")
RELEASED_RUN = Path(__file__).parents[1] / "promises" / "format-1" / "run"
SCENARIOS = """
import pytest

pytestmark = pytest.mark.memorybench("behaviour", ability="recall")

def test_what_was_said(agent_memory):
    agent_memory.say("I live on Elm Street.")
    assert agent_memory.recall("Where do I live?").has("Elm Street")

def test_what_was_never_said(agent_memory):
    assert agent_memory.recall("Where do I live?").has("Oak Avenue")
"""


@pytest.fixture
def baseline(tmp_path):
    """Of 24 questions whose evidence was all found."""
    make_run(tmp_path / "before", [Search()] * 24, baseline=tmp_path / "snapshots", update=True)
    return tmp_path / "snapshots"


def headline(tab):
    return words(tab, "h1"), words(tab, ".status .pill"), words(tab, ".lead")


def test_a_killed_runs_headline_counts_the_questions_that_ran(tmp_path, visit):
    run = kill(make_run(tmp_path / "run", [Search()] * 5))
    assert words(visit(report(run)), ".subject span") == "4 of 5 questions ran"


def test_a_regression_in_a_selection_is_blamed_on_the_fall_and_leads_with_the_main_metrics(tmp_path, baseline, visit):
    tab = visit(report(make_run(tmp_path / "run", [Search(NOT_FOUND)] * 8, baseline=baseline, fail_on=["partial"])))
    assert headline(tab) == ("Regression", "regression", "Scores fell in single-hop, by more than the gate allows.")
    assert lines(tab, ".move:first-child code") == ["recall@10", "recall@1k_tokens", "content_hit@10"]
    assert "mrr" not in lines(tab, ".tile h2") and tab.locator(".tile").count() == 6
    assert "worse against the baseline: mrr, " in words(tab, "#more-metrics")
    tab.click("#more-metrics summary")
    follow(tab, tab.locator("#tile-mrr").click)
    assert (tab.input_value("#metric"), tab.is_visible("#more-metrics table")) == ("mrr", True)


def test_a_regression_in_size_alone_says_so(tmp_path, baseline, visit):
    padded = Search((*FOUND, Hit("x" * 1000, ("t9",))))
    tab = visit(report(make_run(tmp_path / "run", [padded] * 24, baseline=baseline)))
    assert words(tab, ".lead") == "The context grew overall, by more than the gate allows."
    (move,) = lines(tab, ".move li")
    assert move.startswith("context_chars 58.0 → 1,058 ") and " +1,000 " in move


def test_a_contaminated_run_is_red_and_each_score_is_marked(tmp_path, baseline, visit):
    leak = "A result for h0 holds a passage of h1."
    tab = visit(report(make_run(tmp_path / "run", [Search()] * 24, baseline=baseline, contamination=[leak])))
    assert headline(tab)[:2] == ("Contaminated", "contaminated")
    assert leak in words(tab, "#verdict.bad")
    assert all("contaminated" in text for text in lines(tab, "a.tile, td.score"))


def test_a_run_that_is_not_gated_fails_only_where_a_verdict_was_due(tmp_path, baseline, visit):
    tab = visit(report(make_run(tmp_path / "free", [Search()] * 2)))
    assert headline(tab) == ("Not gated", "not-gated", "This run was not held against a baseline.")
    tab = visit(report(make_run(tmp_path / "mixed", [Search()] * 24, baseline=baseline, changed_code=["store.py"])))
    assert headline(tab)[:2] == ("Failed", "failed")
    assert "not gated, since store.py changed" in words(tab, "#verdict.bad .lead")


def test_an_accepted_drop_does_not_read_as_a_plain_pass(tmp_path, baseline, visit):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    for command in (("init", "-q"), ("add", "."), (*identity, "commit", "-qm", "Baseline")):
        subprocess.run(["git", *command], cwd=baseline, check=True)
    worse = [Search(NOT_FOUND), Search()] * 12
    make_run(tmp_path / "update", worse, baseline=baseline, update=True)
    run = make_run(tmp_path / "run", worse, baseline=baseline, gate={"baseline_ref": "HEAD", "accept_drop": True})
    tab = visit(report(run))
    assert headline(tab)[:2] == ("Drop accepted", "accepted") and "drop accepted" in tab.title()
    assert words(tab, "#verdict.warn .move li").startswith("recall@10 1.000 → 0.500")
    follow(tab, tab.locator(".move .button").first.click)
    assert (len(listed(tab)), words(tab, ".turn .pill")) == (12, "baseline: rank 2")


def test_a_run_that_stopped_early_says_so_and_names_what_its_changes_rest_on(tmp_path, baseline, visit):
    run = make_run(tmp_path / "run", [Search(NOT_FOUND)] * 24, baseline=baseline, stopped_after=["h0"])
    tab = visit(report(tmp_path / "before", run))
    assert words(tab, ".lead") == "Scores fell overall, by more than the gate allows. That ended the run early."
    assert "stopped early" in words(tab, ".tile")
    assert words(tab, ".tile").endswith("n=24 −1.000 (n=12) against the baseline")
    assert "does not have the baseline's scores" not in words(tab, "main")


def test_an_unscored_answer_is_neither_right_nor_wrong(tmp_path, visit):
    page = report(make_run(tmp_path / "run", [answered(None)] * 2, answers={"judge": "rules"}))
    tab = visit(page)
    assert "accuracy not available the judge left these answers unscored" in lines(tab, ".tile")
    assert tab.locator("#causes .stack").count() == 0 and "2 of 2 answers are unscored" in words(tab, "main")
    assert lines(visit(page, "q=q0"), ".answer .pill") == ["unscored"]


def test_published_answers_show_no_retrieval_and_their_authors_verdict(tmp_path, visit):
    bare = {"retrieved": None, "tracing": None, "timings": {}, "tests": {}}
    wrong = answered(False, "unknown")
    wrong.row |= bare | {"metrics": {"accuracy": 0.0, "published_accuracy": 1.0}}
    page = report(make_run(tmp_path / "run", [wrong] * 2, answers={"judge": "rules"}))
    assert lines(visit(page), ".tile h2") == ["accuracy", "published_accuracy"]
    tab = visit(page, "q=q0")
    assert words(tab, ".answer").endswith("Its authors' verdict: correct")
    assert (words(tab, ".answer .pill"), lines(tab, ".turn .pill")) == ("wrong", [])


def test_times_under_load_or_replayed_are_marked(tmp_path, visit):
    loaded = Search(row={"timings": {"search": 0.2, UNDER_LOAD: 0.2}})
    histories = {"h0": HistoryRecord(namespace="n", calls=RecordedCalls(replayed=3, paid=0, untied=0, digest="d"))}
    tab = visit(
        report(
            make_run(tmp_path / "busy", [loaded] * 2, provider="busy"),
            make_run(tmp_path / "taped", [Search()] * 2, provider="taped", histories=histories),
        )
    )
    for caption in lines(tab, "#latency > .caption, #quality-latency > .caption"):
        assert caption.endswith("shorten the times of taped. Searches overlapped, which lengthens the times of busy.")
    follow(tab, tab.locator("#view-runs").click)
    assert "searches overlapped; alone, p50 is unknown" in words(tab, ".run")


def test_scenarios_have_a_pass_rate_and_no_empty_plots(project, visit):
    project.write("test_suite.py", SCENARIOS)
    tab = visit(report(project.pytest("--provider=bm25").folder))
    assert lines(tab, ".tile h2, .tile strong") == ["pass_rate:scenario", "0.500"]
    assert tab.locator("section.plot").count() == 0 and words(tab, ".subject span") == "2 scenarios"
    follow(tab, tab.locator("#view-questions").click)
    follow(tab, tab.locator("#show-missed").click)
    assert listed(tab) == ["recall-what_was_never_said"]
    assert words(tab, ".transcript .text") == "asked on 2025-01-01: Where do I live? nothing came back"
    assert 'assert agent_memory.recall("Where do I live?").has("Oak Avenue")' in words(tab, ".failure")


def test_a_run_of_the_first_release_opens_in_every_view(tmp_path, visit):
    page = tmp_path / "report.html"
    assert main(["report", str(RELEASED_RUN), f"--out={page}"]) == 0
    tab = visit(page)
    assert (words(tab, "h1"), words(tab, ".tile strong")) == ("Passed", "0.833")
    follow(tab, tab.locator("#view-runs").click)
    assert "12 questions; 0 with an error" in words(tab, ".run")
    tab = visit(page, "view=questions&show=missed")
    assert (len(listed(tab)), words(tab, ".turn .pill")) == (2, "not retrieved")
