"""Living with pytest's own flags, and with projects that have ideas of their own."""

import json

import pytest

from tests.support import STORE, SUITE, tiny_locomo


def test_it_runs_without_xdist_pytest_benchmark_syrupys_plugin_or_a_cache(project):
    run = project.store("--update-snapshots", env={"PYTEST_ADDOPTS": "-p memorybench -p no:cacheprovider"})

    assert (run.code, run.verdict, run.score("recall@10")) == (0, "updated", (1, 12)), run


def test_collecting_makes_no_provider_and_no_folder(project):
    run = project.store("--collect-only", "-q", "-n", "2")

    assert run.code == 0 and run.says("12 tests collected"), run
    assert not project.calls("__init__") and not run.folder.exists()


def test_last_failed_runs_nothing_more_once_the_gate_has_passed_in_full(project):
    project.write("test_other.py", "def test_other(): assert False")
    project.store("--update-snapshots")
    assert project.store(fault="search raise box2 of room1").code == 1

    again = project.store("--lf")
    assert (again.verdict, len(again.rows)) == ("pass", 12), again
    assert not project.store("--lf").folder.exists()


def test_a_projects_own_flags_and_fixtures_win(project, workers):
    project.write(
        "conftest.py",
        """
import pytest

def pytest_addoption(parser):
    parser.addoption("--provider")
    parser.addoption("--update-snapshots", action="store_true", dest="theirs")

@pytest.fixture
def answer(pytestconfig):
    return pytestconfig.getoption("--provider")
""",
    )
    project.write("test_suite.py", SUITE.replace("assert answer.correct, answer.explain()", "assert answer == 'aws'"))

    run = project.pytest("--provider=aws", "--update-snapshots", f"--mb-provider={STORE}", *workers)

    assert run.code == 0 and run.says("14 passed"), run
    assert not project.baselines() and run.says("--mb-update-snapshots")


def test_an_ascii_locale_changes_no_result(project):
    data = tiny_locomo()
    data[0]["qa"][0]["question"] += " 東京 Grüße"
    data[0]["sample_id"] = "größe"
    project.write("tiny.json", json.dumps(data, ensure_ascii=False))
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    run = project.store("-rx", "--update-snapshots", miss=["box0"], env=ascii_only)

    assert run.code == 0 and run.rows[0]["question"]["text"].endswith("東京 Grüße"), run
    assert project.store(miss=["box0"]).verdict == "pass"


@pytest.mark.parametrize("dist", ["worksteal", "loadfile"])
def test_another_dist_mode_splits_no_history_and_loses_no_other_test(project, dist):
    project.write("test_other.py", "def test_one(): pass\ndef test_two(): pass\n")

    run = project.store("-n", "2", f"--dist={dist}")

    assert run.says("15 passed") and len(project.calls("__init__")) == 2, run


def test_a_fixture_without_the_marker_says_what_is_missing(project):
    project.write("test_suite.py", "def test_it(retrieval): pass\n")

    assert project.pytest().says("add pytestmark = pytest.mark.memorybench")
