"""`memorybench trend` on the baselines in git's history."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.gate.results import RECALL
from tests.trends.histories import BASELINE, lines_of, without


def values(run):
    return [(line["commit"], float(line["value"])) for line in lines_of(run)]


def test_thirty_commits_are_thirty_lines_from_a_few_git_processes(history, cli, monkeypatch):
    lost = [n % 2 for n in range(9)] + [0] + list(range(1, 11)) + [10] * 10
    commits = [history.accept(without(each, thresholds={}, sampled=bool(n % 2))) for n, each in enumerate(lost)]
    started, real = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda command, **more: started.append(command) or real(command, **more))
    run = cli("trend")
    assert len(started) <= 7
    assert 30 < len(run.output.splitlines()) < 40
    assert run.says(f"Slow slide from {commits[10][:7]} to {commits[19][:7]}")
    assert run.says("recall@10 fell from 1.000 to 0.900")
    lines = lines_of(cli("trend", "--format=csv"))
    assert [(line["commit"], line["dataset"], line["provider"], line["metric"]) for line in lines] == [
        (commit, "tiny", "store", RECALL) for commit in commits
    ]
    assert [float(line["value"]) for line in lines] == [(100 - each) / 100 for each in lost]
    assert [line["commit"] for line in lines if line["slide"] == "True"] == commits[10:20]


def test_a_branch_counts_once_at_its_merge(history, cli):
    first = history.accept(without(0))
    history.git("checkout", "-b", "side")
    history.accept(without(50))
    history.accept(without(20))
    history.git("checkout", "main")
    history.commit("Something else")
    history.git("merge", "--no-ff", "side", "-m", "Merge")
    for setting in ("log.diffMerges=combined", "log.showRoot=false", "color.ui=always", "log.follow=true"):
        history.git("config", *setting.split("="))
    assert values(cli("trend", "--format=csv")) == [(first, 1.0), (history.git("rev-parse", "HEAD"), 0.8)]


def test_since_starts_from_the_baseline_as_it_stood(history, cli):
    _, second = history.accept(without(0)), history.accept(without(1))
    history.commit()
    last = history.accept(without(30))
    lines = lines_of(cli("trend", "--since=HEAD~1", "--format=csv"))
    assert [(line["commit"], line["verdict"]) for line in lines] == [(second, ""), (last, "regression")]


@pytest.mark.parametrize("ref", ["nowhere", "--output=written", "", "HEAD~1..HEAD", "^HEAD", f"HEAD:{BASELINE}"])
def test_since_must_name_a_commit(history, cli, ref):
    history.accept(without(0))
    history.accept(without(1))
    assert cli("trend", f"--since={ref}").refused("--since takes a branch, tag or commit")
    assert history.git("status", "--porcelain") == ""


def test_a_corrupt_or_deleted_baseline_is_no_point_and_hides_nothing(history, cli):
    first = history.accept(without(0))
    history.accept(b"<<<<<<< HEAD\n")
    history.accept(b'{"format": 99}')
    history.git("rm", BASELINE)
    history.commit()
    last = history.accept(without(30))
    history.accept(b"[]", path="snapshots/other/notes.json")
    run = cli("trend")
    assert all(map(run.says, ["2 points, 1 regression", "merge conflict", "was deleted", "snapshots/other/notes.json"]))
    (series,) = json.loads(cli("trend", "--format=json").output)["series"]
    assert [row["commit"] for row in series["rows"] if row["scores"]] == [first, last]


def test_a_renamed_baseline_and_a_moved_folder_keep_their_line(history, cli):
    history.accept(without(0))
    history.git("rm", BASELINE)
    history.accept(without(0, provider="ours"), path="snapshots/tiny/ours.json")
    history.git("mv", "snapshots", "gate é")
    history.commit()
    history.accept(without(30, provider="ours"), path="gate é/tiny/ours.json")
    lines = lines_of(cli("trend", "--snapshot-dir=gate é", "--format=csv"))
    assert [(line["provider"], line["verdict"]) for line in lines] == [
        ("ours", verdict) for verdict in ("", "pass", "pass", "regression")
    ]


def test_a_provider_that_replaces_another_has_its_own_line(history, cli):
    history.accept(without(0))
    history.git("rm", BASELINE)
    history.accept(without(30, provider="new"), path="snapshots/tiny/new.json")
    lines = lines_of(cli("trend", "--format=csv", "--since=HEAD"))
    assert [(line["provider"], line["verdict"]) for line in lines] == [("new", "")]


def test_both_formats_are_read(history, cli):
    promises = Path(__file__).parents[1] / "promises"
    stored = [(promises / name / "baseline.json").read_bytes() for name in ("format-1", "format-2")]
    expected = [(history.accept(each), json.loads(each)["scores"]["overall"][RECALL]["value"]) for each in stored]
    assert values(cli("trend", "--format=csv", "--metric", RECALL)) == expected


def test_a_project_in_a_subfolder_sees_only_its_own(history, cli, monkeypatch):
    history.accept(without(50))
    (history.root / "app").mkdir()
    (history.root / "app/pyproject.toml").write_text("[tool.memorybench]\n", encoding="utf-8")
    ours = history.accept(without(10), path=f"app/{BASELINE}")
    monkeypatch.chdir(history.root / "app")
    assert values(cli("trend", "--format=csv")) == [(ours, 0.9)]


def test_a_shallow_clone_says_so(history, cli, monkeypatch):
    for lost in range(3):
        history.accept(without(lost))
    history.git("clone", "--depth=2", history.root.as_uri(), "clone")
    monkeypatch.chdir(history.root / "clone")
    run = cli("trend")
    assert run.says("2 points")
    assert run.says("git fetch --unshallow")
    assert cli("trend", "--since=HEAD~2").refused("git fetch --unshallow")


def test_a_subject_stays_text(history, cli):
    history.accept(without(0), "=1+1 | <b>x</b> \x1b[2J")
    history.accept(without(1), "")
    assert [line["subject"] for line in lines_of(cli("trend", "--format=csv"))] == ["'=1+1 | <b>x</b> ?[2J", ""]
    assert "\x1b" not in cli("trend").output
    assert r"=1+1 \| \<b\>x" in cli("trend", "--format=markdown").output


def test_refusals_name_the_cause(history, cli):
    assert cli("trend").refused("git finds no history")
    history.commit()
    assert cli("trend").refused("No commit has a baseline", "--snapshot-dir")
    history.accept(without(0))
    assert cli("trend", "--metric=recal@10").refused("recal@10", RECALL)
    assert cli("trend", BASELINE).refused("is not a run's folder")
    assert cli("trend", f"--out={BASELINE}").refused("would replace")
    assert cli("trend", "--out=snapshots").refused("names the folder")
