"""Baselines and verdicts, through real runs."""

import json

import pytest

from tests.support import tiny_locomo


@pytest.fixture
def gated(project):
    assert project.store("--update-snapshots").verdict == "updated"
    return project


def test_an_unchanged_run_passes_and_a_worse_one_fails_with_its_losses_named(gated, workers):
    baseline = gated.baselines()
    same = gated.store(*workers)
    assert (same.code, same.verdict) == (0, "pass"), same

    worse = gated.store(*workers, "--junitxml=junit.xml", miss=["box8", "box10"])

    assert (worse.code, worse.verdict) == (1, "regression"), worse
    assert worse.says("FAILED test_suite.py::gate[locomo-tiny-stores.py:Store]")
    assert worse.says("h0-q004, h0-q005, h1-q004, h1-q005")
    assert gated.junit()["gate[locomo-tiny-stores.py:Store]"] == "failure"
    deltas = {f["slice"]: f["delta"] for f in worse.result["gate"]["findings"] if f["metric"] == "recall@10"}
    assert deltas == pytest.approx({"overall": -1 / 3, "temporal": -1, "single-hop": 0}, abs=1e-6)
    assert gated.baselines() == baseline

    again = gated.store(*workers, "--mb-only=lost")
    assert [row["id"] for row in again.rows] == ["h0-q004", "h0-q005", "h1-q004", "h1-q005"], again


def test_a_baseline_has_the_same_bytes_with_and_without_workers(gated):
    serial = gated.baselines()
    assert gated.store("-n", "2", "--snapshot-update", "--mb-snapshot-dir=other").verdict == "updated"

    assert {path.name: path.read_bytes() for path in gated.root.glob("other/*/*")} == serial
    assert b"amber" not in b"".join(serial.values())


@pytest.mark.parametrize(
    ("returns", "verdict", "told"),
    [
        ("blank", "regression", "content_hit@10"),
        ("sessions", "regression", "The results cover most of the history"),
        ("nothing", "regression", "100.0% of the searches"),
        ("paraphrase", "regression", "text_intact"),
    ],
)
def test_a_provider_that_games_the_metrics_does_not_pass(gated, returns, verdict, told):
    run = gated.store(returns=returns)

    assert (run.code, run.verdict) == (1, verdict) and run.says(told), run


def test_an_edited_gold_answer_makes_the_run_incomparable(gated):
    data = tiny_locomo()
    data[0]["qa"][0]["answer"] = "something else"
    gated.write("tiny.json", json.dumps(data))

    run = gated.store()

    assert (run.code, run.verdict) == (1, "incomparable") and run.says("data"), run


def test_thresholds_and_fail_on_reach_the_gate(gated):
    assert gated.store("--noise-threshold=0.5", miss=["box0", "box2"]).verdict == "pass"
    gated.configure('[tool.memorybench]\nfail-on = ["partial"]')
    assert gated.store("-k", "h0").code == 1


def test_a_baseline_with_a_merge_conflict_stops_the_run_before_any_ingest(gated, workers):
    (path,) = gated.root.glob("snapshots/*/*")
    path.write_bytes(b"<<<<<<< HEAD\n" + path.read_bytes() + b"=======\n>>>>>>> main\n")
    gated.forget_calls()

    run = gated.store(*workers)

    assert run.refused("merge conflict", path.name), run
    assert not gated.calls("__init__") and not run.folder.exists()


def test_shards_share_out_the_histories_and_are_not_gated(gated):
    shards = [gated.store(f"--mb-shard={number}/2", returns="nothing") for number in (1, 2)]

    assert [(shard.code, shard.verdict) for shard in shards] == [(0, "not-gated")] * 2, shards
    assert sorted(sorted({row["history"] for row in shard.rows}) for shard in shards) == [["h0"], ["h1"]]


def test_a_slower_search_fails_the_latency_gate(project):
    assert project.store("--mb-max-slowdown=2").refused("--benchmark-save")
    project.store("--benchmark-save=main", delay=0.01)

    faster = project.store("--mb-max-slowdown=10", "--benchmark-compare", "-n", "2")
    slower = project.store("--mb-max-slowdown=50%", "-k", "h0", delay=0.3)

    assert faster.code == 0 and faster.says("(0001_main)"), faster
    assert (slower.code, slower.verdict) == (1, "regression") and slower.says("Median search latency went from"), slower
