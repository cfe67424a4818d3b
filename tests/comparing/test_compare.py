import csv
import io
import json

import pytest

from tests.comparing.edits import copy_of, setting

TEMPORAL = [f"h{history}-q00{number}" for history in range(8) for number in (4, 5)]


def recall(comparison):
    return {row["slice"]: row for row in comparison["differences"] if row["metric"] == "recall@10"}


def names(comparisons):
    return [(pair["a"]["provider"], pair["b"]["provider"]) for pair in comparisons]


def as_json(run):
    assert run.code == 0, run
    return json.loads(run.output)["comparisons"]


@pytest.fixture
def alone(contest, tmp_path):
    def make(provider, folder=None, **changes):
        return copy_of(contest, tmp_path / (folder or provider), provider, **changes)

    return make


def test_a_run_of_several_providers_ends_with_their_ranking_and_stores_each_against_the_first(contest):
    comparisons = contest.read("summary.json")["comparisons"]
    assert names(comparisons) == [("sharp", "twin"), ("sharp", "near"), ("sharp", "blind")]
    assert [recall(pair)["overall"]["verdict"] for pair in comparisons] == ["tied", "worse", "worse"]
    (ranking,) = contest.read("summary.json")["rankings"]
    scores = {each["name"]: each["score"]["value"] for each in ranking["standings"]}
    assert scores == pytest.approx({"sharp": 1, "twin": 1, "near": 40 / 48, "blind": 32 / 48})
    assert contest.says("The runner-up is tied with the best")
    shown = contest.output.partition("Ranking on locomo-tiny")[2].splitlines()
    assert 0 < len(shown) < 30 and max(map(len, shown)) <= 120
    assert "## Ranking on locomo-tiny" in (contest.folder / "summary.md").read_text(encoding="utf-8")


def test_a_sweep_compares_its_arms_pair_by_pair(project):
    run = project.store("--mb-sweep=returns=memories,text,nothing")
    arms = [tuple(name.partition("=")[2] for name in pair) for pair in names(run.read("summary.json")["comparisons"])]
    assert arms == [("memories", "text"), ("memories", "nothing"), ("text", "nothing")]


def test_more_context_is_not_called_better_without_the_score_at_equal_tokens(project):
    run = project.store("--mb-sweep=returns=memories,sessions")
    assert run.says("overall recall@1k_tokens 12 1.000") and run.says("times the context")


def test_a_gain_in_one_category_does_not_hide_a_loss_in_another(cli, alone):
    a, b = alone("near"), alone("blind")
    (comparison,) = as_json(cli("compare", a, b, "--format=json"))
    overall, single, temporal = (recall(comparison)[name] for name in ("overall", "single-hop", "temporal"))
    assert (overall["a"]["value"], overall["b"]["value"]) == pytest.approx((40 / 48, 32 / 48))
    assert (single["delta"], single["share"], single["verdict"]) == (0.25, -1, "better")
    assert (temporal["delta"], temporal["share"], temporal["verdict"]) == (-1, 2, "worse")
    assert (overall["lost"], overall["won"]) == (TEMPORAL, [f"h{history}-q000" for history in range(8)])
    shown = cli("compare", a, b)
    assert shown.says("temporal recall@10 16 1.000 0.000 -1.000") and shown.says("worse 0/16 200%")
    assert shown.says("B lost 16 questions in recall@10") and shown.says(", ".join(TEMPORAL))
    assert shown.says("context search p50 search p95 ingest p50") and shown.says("can detect is about")


def test_a_baseline_compares_as_its_run_does_and_one_provider_gets_the_gates_verdict(cli, arena, alone):
    (baseline,) = arena.root.glob("snapshots/*/sharp.json")
    later = alone("blind", name="sharp")
    (of_file,), (of_run,) = (as_json(cli("compare", a, later, "--format=json")) for a in (baseline, alone("sharp")))
    assert of_file["differences"] == of_run["differences"]
    assert recall(of_file)["temporal"]["verdict"] == "regression"
    assert of_file["a"]["search_p50"] is None and of_file["b"]["search_p50"] > 0
    (lenient,) = as_json(cli("compare", baseline, later, "--format=json", "--noise-threshold=0.5"))
    assert recall(lenient)["overall"]["verdict"] == "pass"


def test_results_are_paired_by_provider_only_where_both_have_several(cli, contest, alone, tmp_path):
    fewer = copy_of(contest, tmp_path / "fewer", manifest=lambda head: head["results"].pop())
    run = cli("compare", contest.folder, fewer, "--format=json")
    assert names(as_json(run)) == [(name, name) for name in ("sharp", "twin", "near")]
    assert run.says("Left out: blind on locomo-tiny")
    near = alone("near")
    assert names(as_json(cli("compare", near, fewer, alone("blind"), "--format=json"))) == [
        ("near", name) for name in ("sharp", "twin", "near", "blind")
    ]
    assert as_json(cli("compare", contest.folder, "--format=json"))[2]["b"]["provider"] == "blind"
    assert cli("compare", near).refused("Name a second run")


@pytest.mark.parametrize(
    ("path", "value", "named"),
    [("retrieval.k", 5, "k (30 against 5)"), ("retrieval.data", "other", "data ("), ("answers.judge", "x", "judge (")],
)
def test_unlike_runs_are_refused_unless_forced(cli, alone, path, value, named):
    def judged(head):
        head["results"][0]["answers"] = {"judge": "rules"}

    a = alone("sharp", manifest=judged)
    b = alone("near", manifest=lambda head: (judged(head), setting(f"results.0.{path}", value)(head)))
    assert cli("compare", a, b).refused(named, "--force")
    for form in ("table", "markdown", "csv", "json"):
        forced = cli("compare", a, b, "--force", f"--format={form}")
        assert forced.code == 0 and forced.says(named), forced


def test_an_incomplete_run_is_marked_and_its_errors_are_not_zeros(cli, alone):
    def fail(row):
        if row["history"] == "h0":
            row.update(status="error", metrics={}, tests={})

    broken = alone("twin", manifest=setting("results.0.status", "incomplete"), row=fail)
    sharp = alone("sharp")
    overall = recall(as_json(cli("compare", sharp, broken, "--format=json"))[0])["overall"]
    assert (overall["b"]["value"], overall["b"]["n"], overall["verdict"]) == (1, 42, "incomplete")
    assert cli("compare", sharp, broken).says("Warning: B is incomplete")


def test_cost_leaves_out_the_judge_and_an_unknown_price_is_not_zero(cli, alone):
    def spent(*costs):
        spend = {"dataset": "d", "provider": "p", "model": "m", "calls": 3, "cached": 1}
        phases = zip(("ingest", "answer", "judge"), costs, strict=True)
        return setting("results.0.spending", [{**spend, "phase": phase, "cost": cost} for phase, cost in phases])

    run = cli("compare", alone("sharp", manifest=spent(1, 0.5, 9)), alone("near", manifest=spent(1, None, 9)))
    assert run.says("6 (+2 cached) $1.5000") and run.says("6 (+2 cached) unknown"), run


def test_names_stay_text_and_negative_numbers_stay_numbers(cli, alone):
    a, b = alone("sharp", name="=1+1"), alone("blind", name=" @<b>|x;=2")
    written = cli("compare", a, b, "--format=csv", "--metric=mrr", "--out=out.csv")
    text = written.folder.read_text(encoding="utf-8")
    header, overall, *_ = csv.reader(io.StringIO(text), quoting=csv.QUOTE_NONNUMERIC)
    cells = dict(zip(header, overall, strict=True))
    assert (cells["a_provider"], cells["b_provider"]) == ("'=1+1", "'@<b>|x;=2")
    assert (cells["metric"], cells["delta"], cells["lost"]) == ("mrr", -0.333333, " ".join(TEMPORAL))
    assert cli("compare", a, b, "--format=markdown").says(r"@\<b\>\|x;=2")


def test_wrong_input_is_named(cli, alone, tmp_path):
    sharp = alone("sharp")
    (tmp_path / "notes.json").write_text("[1]", encoding="utf-8")
    assert cli("compare", sharp, "nowhere").refused("nowhere does not exist")
    assert cli("compare", sharp, "notes.json").refused("notes.json")
    assert cli("compare", sharp, tmp_path).refused("has no manifest.json")
    assert cli("compare", sharp, sharp, "--metric=recal@10").refused("Did you mean 'recall@10'")
    assert cli("compare", sharp, "notes.json", "--out=notes.json").refused("would replace")
