"""What goes wrong in a provider or a test is an error: never a zero, and never a baseline."""

import os
import signal

import pytest

from tests.support import SUITE, wait_until

posix_only = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


def statuses(run):
    return "".join(row["status"][0] for row in run.rows)


@pytest.mark.parametrize(
    ("fault", "expected", "told"),
    [
        ("search raise box2 of room1", "oooooooeoooo", "search() failed: RuntimeError: the store is down"),
        ("search wrong-type box2 of room1", "oooooooeoooo", "must return a list of Memory or str, not dict"),
        ("search hang box2 of room1", "oooooooeeeee", "search() timed out after 3 s"),
        ("add raise room0", "eeeeeeoooooo", "on h0: add() failed"),
        ("ready hang room0", "eeeeeeoooooo", "ready() timed out after 3 s (--mb-timeout). The last error was: still"),
        ("close raise", "oooooooooooo", "close() failed"),
    ],
)
def test_a_faulty_provider_leaves_an_incomplete_run(project, fault, expected, told):
    run = project.store("--update-snapshots", "--mb-timeout=3", fault=fault)

    assert (run.code, run.verdict, statuses(run)) == (1, "incomplete", expected), run
    assert run.score("recall@10") == (1, expected.count("o"))
    assert run.says(told) and run.says("--mb-resume=") and "Traceback" not in run.output
    assert all(row["metrics"] == {} for row in run.rows if row["status"] == "error")
    assert len(project.calls("close")) == len(project.calls("__init__")) == 2
    assert not project.baselines()


@pytest.mark.parametrize(
    ("fault", "expected"), [("search die box4 of room1", "ooooooooeeee"), ("add die room1", "ooooooeeeeee")]
)
def test_a_provider_that_kills_its_worker_is_not_tried_again_until_a_resume(project, fault, expected):
    run = project.store("-n", "2", "--update-snapshots", fault=fault)

    assert (run.code, run.verdict, statuses(run)) == (1, "incomplete", expected), run
    assert len(project.calls("__init__")) == 2 and not project.baselines()

    project.write("mended", "")
    project.forget_calls()
    resumed = project.store("-n", "2", "--update-snapshots", f"--mb-resume={run.folder.name}", fault=fault)

    assert (resumed.code, resumed.verdict) == (0, "updated"), resumed
    assert resumed.score("recall@10") == resumed.score("pass_rate:test_retrieval") == (1, 12)
    assert len(project.calls("search")) == expected.count("e")


def test_a_killed_run_resumes_with_only_what_is_missing(project):
    fault = "search die box4 of room1"
    killed = project.store(fault=fault, miss=["box0"])
    assert statuses(killed) == "oooooooo" and killed.read("manifest.json")["results"][0]["status"] == "incomplete"
    assert killed.read("manifest.json")["results"][0]["system"]["deterministic"] is True
    with (killed.folder / "questions.jsonl").open("ab") as file:
        file.write(b'{"format":1,"dataset":"loc')
    project.write("mended", "")
    project.forget_calls()
    resume = f"--mb-resume={killed.folder.name}"

    assert project.store(resume, "--mb-k=20", fault=fault, miss=["box0"]).refused("was 30 and is now 20")
    assert project.store(resume, fault=fault, miss=[]).refused("the option miss")
    resumed = project.store(resume, fault=fault, miss=["box0"])

    assert resumed.code == 0, resumed
    assert (len(project.calls("add")), len(project.calls("search"))) == (3, 4)
    assert resumed.result["scores"] == project.store(miss=["box0"]).result["scores"]


def test_stopping_at_the_first_failure_is_incomplete(project, workers):
    run = project.store(*workers, "-x", "--mb-strict", "--update-snapshots", miss=["box2"])

    assert (run.code, run.verdict) == (1, "incomplete"), run
    assert not project.baselines()


@pytest.mark.parametrize("body", ["raise KeyError('oops')", "pytest.exit('enough', returncode=0)"])
def test_a_broken_test_is_not_a_miss(project, body):
    project.write("test_suite.py", f"{SUITE}\ndef test_own(retrieval):\n    {body}\n")

    run = project.store("--update-snapshots")

    assert (run.code, run.verdict) == (1, "incomplete"), run
    assert "pass_rate:test_own" not in run.result["scores"]["overall"] and not project.baselines()


def test_a_hang_on_the_tests_own_thread_times_out(project):
    project.write("test_suite.py", f"{SUITE}\ndef test_own(provider):\n    assert provider.sessions\n")

    run = project.store("--mb-timeout=2", "-k", "h0", fault="search hang box10")

    assert statuses(run) == "oooooe" and run.says("search() timed out after 2 s"), run


def test_an_unavailable_provider_is_skipped_unless_it_has_a_baseline_or_nothing_else_ran(project):
    arguments = ("--provider=recent", "--mb-option=stores.py:Store.fault=__init__ unavailable")
    run = project.store(*arguments)
    assert run.code == 0, run
    assert [(r["status"], r.get("reason")) for r in run.results] == [
        ("skipped", "STORE_URL is not set."),
        ("complete", None),
    ]

    alone = project.store(fault="__init__ unavailable")
    assert alone.code == 1 and alone.says("measured nothing"), alone

    project.store("--update-snapshots")
    with_baseline = project.store(*arguments)
    assert (with_baseline.code, with_baseline.results[0]["gate"]["verdict"]) == (1, "incomplete"), with_baseline


def test_a_run_whose_tests_were_all_skipped_fails(project):
    run = project.store("--benchmark-only")

    assert (run.code, run.verdict) == (1, "incomplete"), run


@posix_only
@pytest.mark.parametrize("group", [True, False], ids=["terminal", "controller-only"])
def test_ctrl_c_keeps_what_was_measured_and_deletes_the_namespaces(project, workers, group):
    process = project.start("--provider=stores.py:Persistent", "--mb-option=fault=search hang box4", *workers)
    wait_until(lambda: sum("box4" in call["argument"] for call in project.calls("search")) == (2 if workers else 1))

    (os.killpg if group else os.kill)(process.pid, signal.SIGINT)
    run = project.finish(process)

    assert (run.code, run.verdict) == (2, "incomplete"), run
    assert run.score("recall@10") == (1, 4 if workers else 2)
    assert not list(project.root.glob("store/*"))


def test_kept_memories_are_searched_again_without_an_ingest_while_they_are_there(project):
    provider = "--provider=stores.py:Persistent"
    deleted, kept = project.pytest(provider), project.pytest(provider, "--mb-keep")
    assert len(list(project.root.glob("store/*"))) == 2
    assert project.pytest(provider, f"--mb-reuse={deleted.folder.name}").refused("--mb-keep")
    project.forget_calls()

    reused = project.pytest(provider, f"--mb-reuse={kept.folder.name}")

    assert reused.score("recall@10") == (1, 12) and reused.result["latency"]["ingests"] == 0, reused
    assert not project.calls("add") and not project.calls("delete")

    emptied, removed = sorted(project.root.glob("store/*"))
    emptied.write_text("[]", encoding="utf-8")
    removed.unlink()
    gone = project.pytest(provider, f"--mb-reuse={kept.folder.name}")
    assert (gone.code, statuses(gone)) == (1, "e" * 12) and gone.says("no longer there"), gone


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["--provider=bm52"], ["Did you mean 'bm25'?", "mem0"]),
        (["--provider=bm52", "-n", "2"], ["Did you mean 'bm25'?"]),
        (["--provider=stores.py:Stor"], ["Did you mean 'Store'?"]),
        (["--provider=stores.py:Store", "--mb-option=dealy=1"], ["Did you mean 'delay'?"]),
        (["--mb-k=ten"], ["--mb-k must be a whole number"]),
        (["--noise-threshold=recal@10=0.1"], ["Did you mean 'recall@10'?"]),
        (["--mb-data=stores.py", "-n", "2"], ["stores.py", "JSON"]),
        (["--mb-answerer=gpt-4o"], ["openai:"]),
        (["--mb-answerer=provider"], ["has no answer() method"]),
    ],
)
def test_bad_input_stops_the_run_with_one_message(project, arguments, told):
    run = project.pytest(*arguments)

    assert run.refused(*told) and run.output.count("ERROR") == 1, run
    assert not run.folder.exists() and not project.calls("__init__")


def test_a_misspelt_setting_stops_a_run_without_flags(project, workers):
    project.configure("[tool.memorybench]\nnoise-treshold = 0.1")

    assert project.python("pytest", *workers).refused("Did you mean 'noise-threshold'?")
