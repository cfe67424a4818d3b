"""The numbers that the page is given."""

import random

import pytest

from pytest_memorybench.models.budget import Spend
from pytest_memorybench.scoring.hits import Hit
from tests.report.building import (
    FOUND,
    NOT_FOUND,
    Search,
    columns_of,
    data_of,
    failed_search,
    kill,
    make_run,
    read,
    report,
    untraceable_search,
)


def curve(column, axis, name="overall"):
    return {point.pop("at"): point for point in map(dict, column["curves"][name][axis])}


def test_scores_and_findings_are_those_of_the_summary(red_gate):
    before, after, page = red_gate
    earlier, later = data_of(page)["boards"][0]["columns"]
    assert (earlier["scores"], later["scores"]) == (before.result["scores"], after.result["scores"])
    gate, paired = later["comparisons"]
    assert (gate["findings"], gate["notes"]) == (after.result["gate"]["findings"], [])
    temporal = next(f for f in paired["findings"] if (f["slice"], f["metric"]) == ("temporal", "recall@10"))
    assert (temporal["delta"], temporal["lost"]) == (-1, ["h0-q004", "h0-q005", "h1-q004", "h1-q005"])
    assert later["changes"][0] == ["option miss", "not set", '["box8", "box10"]']
    assert later["changes"][-1] == ["empty searches", "0 of 12", "4 of 12"]


def test_curves_count_distinct_turns_and_only_memories_that_fit(tmp_path):
    hits = (
        Hit("a" * 40, ("t1",), evidence=("t1",)),
        Hit("b" * 360, ("t1",), evidence=("t1",)),
        Hit("c" * 3601, ("t2",), evidence=("t2",)),
    )
    searches = [Search(hits, evidence=("t1", "t2")), Search(NOT_FOUND), Search(evidence=())]
    (column,) = columns_of(make_run(tmp_path / "run", searches))
    by_depth, by_budget = curve(column, "k"), curve(column, "tokens")
    assert [by_depth[depth]["value"] for depth in (1, 2, 3, 10)] == [0.25, 0.25, 0.5, 0.5]
    assert [by_budget[budget]["value"] for budget in (10, 1000, 1500)] == [0.25, 0.25, 0.5]
    assert (max(by_depth), max(by_budget), by_depth[1]["n"]) == (10, 1500, 2)


@pytest.mark.parametrize(("k", "repeats"), [(3, 1), (30, 1), (12, 3), (120, 1)])
def test_curves_agree_with_the_summary_where_they_meet(tmp_path, k, repeats):
    chance = random.Random(k)

    def search(number):
        evidence = tuple(f"t{n}" for n in range(number % 4))
        covered = [tuple(t for t in evidence if chance.random() < 2 / k) for _ in range(chance.randint(0, k + 2))]
        hits = tuple(Hit("é" * chance.choice([0, 1, 500, 1000]), ("t",), evidence=turns) for turns in covered)
        return Search(hits, "abc"[number % 3], evidence, in_overall=number % 3 > 0)

    run = make_run(tmp_path / "run", *([search(number) for number in range(40)] for _ in range(repeats)), k=k)
    (column,) = columns_of(run)
    scores = read(run / "summary.json")["results"][0]["scores"]
    assert column["curves"].keys() == scores.keys() == {"overall", "a", "b", "c"}
    for name, by_metric in scores.items():
        for depth in (5, 10, k):
            assert curve(column, "k", name)[min(depth, k)] == pytest.approx(by_metric[f"recall@{depth}"])
        assert curve(column, "tokens", name)[1000] == pytest.approx(by_metric["recall@1k_tokens"])
    assert 0 < scores["overall"]["recall@1k_tokens"]["value"] < 1


def test_a_provider_that_cannot_be_traced_has_no_curve(tmp_path):
    (column,) = columns_of(make_run(tmp_path / "run", [untraceable_search()] * 4))
    assert column["curves"] == {}
    assert "recall@10" not in {*column["scores"]["overall"], *column["histories"]}
    assert column["outcomes"][0]["values"][:3] == [None, None, 1]


def test_an_error_is_no_zero(tmp_path):
    (column,) = columns_of(make_run(tmp_path / "run", [Search(), Search(), failed_search()]))
    assert (column["status"], curve(column, "k")[10]["value"], curve(column, "k")[10]["n"]) == ("incomplete", 1, 2)
    assert [outcome["state"] for outcome in column["outcomes"]] == ["passed", "passed", "error"]


def test_a_killed_run_is_incomplete_and_keeps_its_whole_lines(tmp_path):
    (column,) = columns_of(kill(make_run(tmp_path / "run", [Search(), Search(NOT_FOUND), Search()])))
    assert (column["status"], column["verdict"], column["failed"]) == ("incomplete", "incomplete", True)
    assert [outcome["state"] for outcome in column["outcomes"]] == ["passed", "missed"]
    assert column["scores"]["overall"]["recall@10"]["value"] == 0.5


def test_a_summary_counts_only_once_the_run_has_ended(tmp_path):
    run = make_run(tmp_path / "run", [Search()] * 3)
    summary = (run / "summary.json").read_bytes()
    (run / "summary.json").unlink()
    assert columns_of(run)[0]["status"] == "incomplete"
    (run / "summary.json").write_bytes(summary)
    (kill(run) / "summary.json").write_bytes(summary)
    assert columns_of(run)[0]["verdict"] == "incomplete"


def test_a_miss_in_any_repeat_is_shown(tmp_path):
    (column,) = columns_of(make_run(tmp_path / "run", [Search()], [Search(NOT_FOUND)]))
    (outcome,) = column["outcomes"]
    assert (outcome["state"], len(outcome["hits"]), outcome["values"][0]) == ("missed", 1, 0.5)


def test_latency_and_scores_by_history(tmp_path):
    searches = [Search(NOT_FOUND if number in (0, 2) else FOUND, seconds=number + 1) for number in range(5)]
    (column,) = columns_of(make_run(tmp_path / "run", searches))
    assert [column["percentiles"][index] for index in (0, 50, 95, 100)] == pytest.approx([1, 3, 4.8, 5])
    by_history = [(score["history"], score["value"], score["n"]) for score in column["histories"]["recall@10"]]
    assert by_history == [("h0", 1 / 3, 3), ("h1", 1, 2)]


@pytest.mark.parametrize(
    ("spending", "dollars"),
    [
        ([], None),
        ([("ingest", 0.25, 0), ("answer", 0.5, 0), ("judge", 4, 1)], 0.75),
        ([("ingest", 0.25, 0), ("answer", None, 0)], None),
        ([("ingest", 0.25, 3)], None),
    ],
)
def test_a_cost_is_given_only_where_all_of_it_is_known(tmp_path, spending, dollars):
    spent = [Spend("notes", "store", phase, "m", 1, cached, cost=cost) for phase, cost, cached in spending]
    (column,) = columns_of(make_run(tmp_path / "run", [Search()], spending=spent))
    assert column["cost"]["dollars"] == dollars


def test_the_first_run_is_before_and_the_last_is_after(tmp_path):
    searches = ([Search()] * 4, [Search(NOT_FOUND)] * 4, [Search(NOT_FOUND), *[Search()] * 3])
    runs = [make_run(tmp_path / str(number), each) for number, each in enumerate(searches)]
    columns = columns_of(*runs, make_run(tmp_path / "rival", searches[1], provider="rival"))
    assert [column["label"] for column in columns] == ["store (before)", "store (run 2)", "store (after)", "rival"]
    moves = [(c["kind"], c["other"], c["findings"][0]["delta"]) for c in columns[2]["comparisons"]]
    assert moves == [("before", 0, -0.25), ("provider", 3, 0.75)]


def test_unlike_runs_are_not_compared(tmp_path):
    first = make_run(tmp_path / "first", [Search()] * 4)
    (refused,) = columns_of(first, make_run(tmp_path / "deeper", [Search(NOT_FOUND)] * 4, k=30))[1]["comparisons"]
    assert refused["findings"] == []
    assert "k (10 against 30)" in refused["notes"][0]
    boards = data_of(report(first, make_run(tmp_path / "other", [Search()] * 4, data_hash="b" * 64)))["boards"]
    assert [(board["name"], board["columns"][0]["comparisons"]) for board in boards] == [
        ("notes (data aaaaaaaa)", []),
        ("notes (data bbbbbbbb)", []),
    ]


def test_an_earlier_run_that_is_not_the_baseline_is_pointed_out(tmp_path):
    baseline = tmp_path / "snapshots"
    make_run(tmp_path / "recorded", [Search(), Search(NOT_FOUND)], baseline=baseline, update=True)
    same_mean = make_run(tmp_path / "stray", [Search(NOT_FOUND), Search()])
    after = make_run(tmp_path / "after", [Search(NOT_FOUND)] * 2, baseline=baseline)
    assert "does not have the baseline's scores" in columns_of(same_mean, after)[1]["comparisons"][0]["notes"][0]
