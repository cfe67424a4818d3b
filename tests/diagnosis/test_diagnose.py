"""`memorybench diagnose`, and what a failing run's summary already says."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

import pytest_memorybench as mb
from pytest_memorybench.cli.main import main
from tests.diagnosis import shelves
from tests.support import Run

SHELF = "shelves.py:Shelf"
# Of the 80 questions of a history, those about boxes 1, 5 ... 69.
HIT = {f"h{history}-q{box:03}" for history in (0, 1) for box in range(1, 70, 4)}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(shelves.__file__, tmp_path)
    Path("pyproject.toml").write_text(f'[tool.memorybench]\nprovider = "{SHELF}"\n', encoding="utf-8")
    Path("data").mkdir()
    Path("data/shelves.json").write_text(shelves.shelves(), encoding="utf-8")


def measure(fault, **settings):
    Path("fault.txt").write_text(fault, encoding="utf-8")
    return mb.run("locomo", data="data/shelves.json", k=10, progress=False, **{"out": "red", **settings})


def fail(fault, before="", **settings):
    """Leaves nothing but the failing run's folder."""
    measure(before, update_snapshots=True, out="green", **settings)
    run = measure(fault, **settings)
    assert run.failed, run
    for gone in ("green", "snapshots", ".memorybench"):
        shutil.rmtree(gone)
    Path("added.log").unlink()
    return run


@pytest.fixture
def diagnose(capsys):
    def command(*arguments, folder="red"):
        code = main(["diagnose", folder, *arguments])
        return Run(code, "".join(capsys.readouterr()), Path("red"))

    return command


def stages(run):
    return {question["id"]: question["stage"] for question in run.read("diagnosis.json")["questions"]}


def ingested():
    return set(Path("added.log").read_text().split()) if Path("added.log").exists() else set()


@pytest.mark.parametrize(
    ("fault", "stage", "lost", "probed"),
    [
        ("first", "not-stored", 40, True),
        ("undated", "damaged", 160, False),
        ("last", "outranked", 36, False),
        ("crowded", "outranked", 36, True),
        ("threshold", "cut-off", 36, True),
        ("padded", "cut-off", 160, False),
        ("first blind", "unknown", 40, True),
        ("everything", "unknown", 160, True),
    ],
)
def test_each_fault_gets_its_stage_and_only_what_the_rows_leave_open_is_probed(diagnose, fault, stage, lost, probed):
    fail(fault)
    run = diagnose()
    assert run.code == 0 and Counter(stages(run).values()) == {stage: lost}, run
    assert bool(ingested()) == probed
    assert {question.get("stage") for question in run.result["lost"]} == {None if probed else stage}
    assert run.read("diagnosis.json").keys() == {"format", "questions", "patterns"}


def test_a_worse_answer_to_the_same_results_is_misanswered(diagnose):
    fail("wrong", answerer="provider", similarity=False)
    assert stages(diagnose()) == {f"h{history}-q{box:03}": "misanswered" for history in (0, 1) for box in range(24)}


def test_only_the_histories_concerned_are_ingested(diagnose):
    fail("room1")
    assert Counter(stages(diagnose()).values()) == {"not-stored": 20} and ingested() == {"room1"}


def test_a_system_that_cannot_be_traced_is_probed_by_its_words(diagnose):
    fail("first untraced", before="untraced")
    assert Counter(stages(diagnose()).values()) == {"not-stored": 40}


def test_a_question_that_lost_only_its_session_is_probed(diagnose):
    fail("neighbour old", before="neighbour")
    assert Counter(stages(diagnose()).values()) == {"not-stored": 128}


def test_a_flaw_that_the_baseline_had_too_is_not_the_cause(diagnose):
    fail("crowded undated", before="undated")
    assert stages(diagnose()) == dict.fromkeys(HIT, "outranked")


@pytest.mark.parametrize(
    ("fault", "pattern"),
    [
        ("old", "128 of 128 have evidence older than 30 days; of those kept, 0%."),
        ("bo", "80 of 80 have evidence from the assistant; of those kept, 0%."),
        ("first", "40 of 40 have evidence in the first turn of its session; of those kept, 0%."),
        ("threshold", "36 of 36 got no result; of those kept, 0%."),
    ],
)
def test_the_pattern_is_in_the_summary_and_the_diagnosis(diagnose, fault, pattern):
    fail(fault)
    run = diagnose()
    assert run.result["patterns"][0] == run.read("diagnosis.json")["patterns"][0] == pattern
    assert run.says(pattern) and pattern in Path("red/summary.md").read_text(encoding="utf-8")


def test_questions_that_are_lost_at_random_have_no_pattern():
    measure("", update_snapshots=True)
    for seed in range(8):
        assert measure(str(seed), out=f"run{seed}").failed
        assert "patterns" not in Run(1, "", Path(f"run{seed}")).result


def test_the_summary_keeps_the_ranks_before():
    fail("last")
    first, *_, last = Run(1, "", Path("red")).result["lost"]
    assert (first["id"], first["text"], first["fell"]["mrr"]) == ("h0-q001", "What is in box1 today?", [1, 0.333333])
    assert (first["before"]["ranks"], first["after"]["ranks"], first["after"]["results"]) == ([1], [3], 3)
    assert "text" not in last


@pytest.mark.parametrize(("fault", "stage"), [("first", "not-stored"), ("threshold", "cut-off"), ("last", "outranked")])
def test_a_folder_without_the_ranks_before_is_diagnosed(diagnose, fault, stage):
    fail(fault)
    summary = json.loads(Path("red/summary.json").read_bytes())
    del summary["results"][0]["lost"], summary["commands"]
    Path("red/summary.json").write_text(json.dumps(summary), encoding="utf-8")
    assert set(stages(diagnose()).values()) == {stage}


def test_a_provider_that_no_longer_loses_the_question_proves_nothing(diagnose):
    fail("first")
    Path("fault.txt").unlink()
    run = diagnose()
    assert set(stages(run).values()) == {"unknown"} and run.says("does not lose it")
    assert set(stages(diagnose("--option=fault=first")).values()) == {"not-stored"}


def test_the_folder_chooses_no_code_and_no_file_outside_the_project(diagnose, tmp_path):
    fail("first")
    Path("pyproject.toml").write_text('[tool.memorybench]\nprovider = "bm25"\n', encoding="utf-8")
    run = diagnose()
    assert run.code == 0 and run.says("40 questions could not be probed") and run.says("with --provider"), run
    assert set(stages(run).values()) == {"unknown"} and not ingested()

    manifest = run.read("manifest.json")
    manifest["results"][0]["data"]["file"] = f"../{tmp_path.name}-beside/shelves.json"
    shutil.copytree("data", f"{tmp_path}-beside")
    Path("red/manifest.json").write_text(json.dumps(manifest), encoding="utf-8")
    assert diagnose(f"--provider={SHELF}").says("Name the run's file with --data") and not ingested()
    assert set(stages(diagnose(f"--provider={SHELF}", "--data=data/shelves.json")).values()) == {"not-stored"}


def test_edited_data_is_not_probed(diagnose):
    fail("first")
    Path("data/shelves.json").write_text(shelves.shelves(3), encoding="utf-8")
    assert diagnose().says("is not here as the run had it") and not ingested()


def test_a_provider_that_fails_under_probing_leaves_the_rest_of_the_diagnosis(diagnose):
    fail("first last")
    run = diagnose("--option=fault=down")
    assert run.code == 1 and run.says("the index is gone") and "Traceback" not in run.output, run
    assert Counter(stages(run).values()) == {"unknown": 40, "outranked": 36}


def test_an_artifact_is_taken_and_a_new_run_sets_the_diagnosis_aside(diagnose):
    fail("last")
    shutil.copytree("red", "artifact/run")
    assert diagnose(folder="artifact").code == 0 and Path("artifact/run/diagnosis.json").exists()
    measure("", out="artifact/run")
    assert [path.as_posix() for path in Path("artifact").rglob("diagnosis.json")] == [
        "artifact/run/earlier/1/diagnosis.json"
    ]


def test_what_cannot_be_diagnosed_is_said(diagnose):
    assert diagnose(folder="data").refused("has no manifest.json")
    measure("")
    assert diagnose().refused("was not compared with a baseline (no-baseline)")
    measure("", update_snapshots=True)
    measure("")
    assert diagnose("--provider=bm52").refused("Did you mean 'bm25'?")
    run = diagnose()
    assert run.code == 0 and run.read("diagnosis.json") == {"format": 1, "questions": [], "patterns": []}
