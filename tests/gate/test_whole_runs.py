"""The gate over real runs, from the data to the verdict."""

import json
import shutil
from pathlib import Path

import pytest

import pytest_memorybench as mb
from pytest_memorybench.cli.main import main
from pytest_memorybench.gate.baseline import read_baseline
from pytest_memorybench.providers.bm25 import Bm25
from tests.support import tiny_locomo

# As the first release wrote them.
RELEASED = Path(__file__).with_name("released")
STRICTEST = {"fail_on": ["inconclusive", "no-baseline", "partial"]}


class Store(Bm25):
    reverse = False

    def search(self, query, k):
        found = list(super().search(query, k))
        return found[:10][::-1] + found[10:] if self.reverse else found


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pyproject.toml").touch()


def run(samples, **settings):
    Path("tiny.json").write_text(json.dumps(samples), encoding="utf-8")
    return mb.run("locomo", Store, data="tiny.json", progress=False, **settings)


def baseline():
    (path,) = Path("snapshots").glob("*/*.json")
    return read_baseline(path)


def ids(done):
    return {row["id"] for row in done.rows()}


@pytest.mark.parametrize("dataset", ["smoke", "synthetic"])
def test_a_released_baseline_passes_under_every_condition(dataset):
    done = mb.run(dataset, "bm25", snapshot_dir=str(RELEASED), progress=False, **STRICTEST)
    assert (done.verdict, done.failed) == ("pass", False)
    assert str(done).count("An update of the baseline would also gate mrr") == 1


def test_a_reversed_top_ten_fails_once_the_baseline_is_updated(monkeypatch):
    mb.run("smoke", Store, update_snapshots=True, progress=False)
    monkeypatch.setattr(Store, "reverse", True)
    done = mb.run("smoke", Store, progress=False)
    assert (done.verdict, "mrr fell" in str(done)) == ("regression", True)
    assert mb.run("smoke", Store, gate="recall@10", progress=False).verdict == "pass"


def test_a_chosen_depth_is_stored_gated_and_drawn(monkeypatch):
    run(tiny_locomo(), gate="recall@3,recall@50_tokens", update_snapshots=True)
    assert baseline().gated == ("recall@3", "recall@50_tokens")
    assert run(tiny_locomo(), k=2).verdict == "incomparable"
    monkeypatch.setattr(Store, "reverse", True)
    done = run(tiny_locomo())
    assert (done.verdict, done.score("recall@3").value) == ("regression", 0)
    assert main(["report", str(done.folder), "--out=report.html"]) == 0


@pytest.mark.parametrize(("name", "cause"), [("recal@3", "Did you mean"), ("recall@31", "k is 30")])
def test_a_wrong_metric_is_refused_before_the_run(name, cause):
    with pytest.raises(mb.UsageError, match=cause):
        run(tiny_locomo(), gate=name)


def test_a_baseline_keeps_ranks_and_sizes_but_no_text():
    run(tiny_locomo(), k=3, update_snapshots=True)
    (path,) = Path("snapshots").glob("*/*.json")
    first = path.read_bytes()
    found = baseline().retrieved["h0-q000"]
    assert (found.ranks, found.results, found.chars) == ((1,), 3, baseline().questions[0].metrics["context_chars"])
    assert b"amber" not in first
    shutil.rmtree("snapshots")
    run(tiny_locomo(), k=3, update_snapshots=True)
    assert path.read_bytes() == first


@pytest.mark.parametrize("drawn", [{"sample": 6}, {"histories": 1}, {"histories": 2, "sample": 6}])
def test_a_drawn_run_covers_its_baseline_whatever_the_seed_and_as_the_data_grows(drawn):
    asked = ids(run(tiny_locomo(3), update_snapshots=True, **drawn))
    assert len(asked) == 6
    same = run(tiny_locomo(3), **drawn, **STRICTEST)
    assert (same.verdict, same.failed, ids(same)) == ("pass", False, asked)
    grown = run(tiny_locomo(9), seed=1, fail_on="partial", **drawn)
    assert (grown.verdict, grown.failed) == ("no-baseline", False)
    assert ids(grown) > asked


def test_a_sample_of_a_whole_baseline_stays_small_and_misses_nothing_in_grown_data():
    run(tiny_locomo(), update_snapshots=True)
    grown = tiny_locomo()
    grown[0]["qa"].insert(0, {"question": "Who keeps basil?", "answer": "Bo", "evidence": ["D1:2"], "category": 4})
    done = run(grown, sample=4)
    assert (len(ids(done)), done.failed) == (4, False)
    assert "The baseline lacks 1 question of this run, not gated: h0-q000." in " ".join(str(run(grown)).split())


@pytest.mark.parametrize(("part", "key", "changed"), [("qa", "answer", 1), ("session_1", "text", 6)])
def test_an_edit_sets_aside_only_the_questions_that_it_touches(part, key, changed):
    run(tiny_locomo(), update_snapshots=True)
    edited = tiny_locomo()
    (edited[1] | edited[1]["conversation"])[part][0][key] = "something else"
    done = run(edited)
    assert done.verdict == "incomparable"
    assert f"That leaves {12 - changed} questions to gate." in str(done)


def test_workers_ask_the_baselines_questions_too(project):
    assert project.store("--mb-histories=1", "--update-snapshots").verdict == "updated"
    project.write("tiny.json", json.dumps(tiny_locomo(5)))
    done = project.store("--mb-sample=1", "-n", "2", "--mb-fail-on=partial")
    assert (done.code, len(done.rows) in (6, 7)) == (0, True), done
