"""The two suites, as a user runs them."""

import shutil
from xml.etree import ElementTree

import pytest

from pytest_memorybench.support.paths import bundled

SUITES = ("suites/forgetting", "suites/efficiency")
SMALL = ("--mb-data-option=histories=1", "--mb-data-option=sessions=10")
TINY = ("--mb-data-option=dataset=locomo", "--mb-data=tiny.json")


@pytest.fixture(autouse=True)
def _suites(project):
    for suite in ("forgetting", "efficiency"):
        shutil.copytree(bundled("suites") / suite, project.root / "suites" / suite)


def studies(run):
    return {path.name.partition("-")[0]: run.read(path.name) for path in run.folder.glob("*.json")}


def test_both_print_their_tables_once_and_write_the_same_files_with_workers(project):
    serial, spread = project.pytest(*SUITES, *SMALL), project.pytest(*SUITES, *SMALL, "-n", "2")
    for run in (serial, spread):
        assert run.code == 0, run
        assert run.output.count("Misses by cause") == run.output.count("Efficiency of bm25") == 1
        assert run.says("oracle (ceiling)")
        assert sorted(path.suffix for path in run.folder.iterdir()) == sorted([".json", ".md", ".svg"] * 2)
    for path in serial.folder.iterdir():
        assert path.read_bytes() == (spread.folder / path.name).read_bytes()
    forgetting, efficiency = studies(serial)["forgetting"], studies(serial)["efficiency"]
    assert (forgetting["format"], efficiency["format"], len(forgetting["arms"])) == (1, 1, 4 * 9)
    for plot in serial.folder.glob("*.svg"):
        assert ElementTree.parse(plot).getroot().tag.endswith("svg")

    # With nothing dropped, and with every session, they measure what an ordinary run does.
    shutil.copytree(bundled("suites") / "synthetic", project.root / "suites" / "synthetic")
    ordinary = project.pytest("suites/synthetic", *SMALL)
    assert forgetting["arms"][0]["scores"]["overall"]["recall@10"]["value"] == ordinary.score("recall@10")[0]
    assert efficiency["points"][-1]["provider"]["scores"]["recall@30"]["value"] == ordinary.score("recall@30")[0]


def test_the_checks_can_fail(project):
    """A provider that finds nothing, a history too short for a trend, and stores that never drop a turn."""
    unbounded = "from pytest_memorybench.methods.forgetting.store import TurnStore\nTurnStore.drop = lambda *_: None\n"
    project.write("conftest.py", unbounded)
    run = project.store(*SUITES, *TINY, "--junitxml=junit.xml", returns="nothing")
    assert run.code == 1
    assert {name.partition("[")[0] for name, outcome in project.junit().items() if outcome == "failure"} == {
        "test_every_tight_budget_forced_losses",
        "test_stores_stay_within_their_budgets",
        "test_the_provider_finds_something_when_nothing_is_dropped",
        "test_the_whole_history_grows",
        "test_the_saving_is_not_from_finding_nothing",
    }


def test_a_provider_s_error_is_met_once_and_leaves_no_table(project):
    run = project.store(SUITES[0], *TINY, fault="search raise box4", api_key="sk-very-secret-0123456789")
    assert (run.code, list(run.folder.iterdir())) == (1, []), run
    assert run.says("search() failed") and "very-secret" not in run.output
    assert len(project.calls("__init__")) == len(project.calls("close")) == 1


@pytest.mark.parametrize(
    ("flag", "message"),
    [("--mb-data-option=dataset=locomoo", "locomo"), ("--mb-estimate", "do not take --mb-estimate")],
)
def test_a_wrong_request_is_refused_before_any_work(project, flag, message):
    run = project.store(*SUITES, flag)
    assert run.refused(message), run
    assert not project.calls("__init__")


def test_an_unusable_usage_is_a_warning_as_in_any_suite(project):
    project.write("odd.py", "import stores\nclass Odd(stores.Store):\n    def usage(self): return {'total_tokens': 5}")

    run = project.pytest("suites/efficiency", *TINY, "--provider=odd.py:Odd", "-k", "nothing")

    assert run.code == 0 and run.says("Warning: usage() gave none of calls"), run
