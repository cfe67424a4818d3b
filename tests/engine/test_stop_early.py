"""--mb-stop-early."""

import json

import pytest

from pytest_memorybench.engine.early_stop import look_sizes
from tests import stores
from tests.engine.test_python import tiny
from tests.support import tiny_locomo

# Each history has three sessions, and so three clusters. Four histories that all fall have p = 2 ** -12.
EVERY_SESSION = ["box0", "box4", "box8"]


@pytest.fixture(autouse=True)
def _twelve_histories(here):
    here.write("tiny.json", json.dumps(tiny_locomo(12)))
    tiny(update_snapshots=True)
    here.forget_calls()


def ingested(project):
    return list(dict.fromkeys(call["argument"].split()[2] for call in project.calls("add")))


def test_the_looks_of_locomo_and_of_500_histories():
    assert (look_sizes(10), look_sizes(500), look_sizes(2)) == ([2, 3, 5, 7], [83, 125, 166, 250, 375], [])


def test_a_clear_drop_ends_the_run_and_writes_no_baseline(here):
    before = here.baselines()

    run = tiny(options={"miss": EVERY_SESSION}, stop_early=True, update_snapshots=True)

    # Three histories have p = 2 ** -9, just within a look's 0.002.
    assert (run.verdict, run.score("recall@10").n, here.baselines()) == ("regression", 18, before)
    assert "Stopped early: the first 3 histories" in " ".join(str(run).split())
    order = ingested(here)
    here.forget_calls()
    tiny(options={"miss": EVERY_SESSION}, stop_early=True, seed=1)
    assert len(order) == 3 and ingested(here) != order


def test_a_deterministic_fall_that_the_test_cannot_establish_runs_to_the_end(here):
    class Worse(stores.Store):
        def search(self, query, k):
            return [] if query.text.split()[-1] == f"{ingested(here)[0]}?" else super().search(query, k)

    tiny(Worse, options={}, update_snapshots=True, k=30)
    (path,) = here.root.glob("snapshots/*/worse*.json")
    path.write_bytes(next(here.root.glob("snapshots/*/stores*.json")).read_bytes())
    here.forget_calls()

    run = tiny(Worse, stop_early=True)

    assert (run.verdict, len(ingested(here))) == ("regression", 12) and "Stopped early" not in str(run)


def test_workers_stop_at_the_same_look_and_a_setting_does_not_keep_a_baseline_from_its_update(here):
    here.configure("[tool.memorybench]\nstop-early = true")

    run = here.store("-n", "2", miss=EVERY_SESSION)

    assert (run.code, run.verdict) == (1, "regression") and len(ingested(here)) < 12, run
    assert {finding["n"] for finding in run.result["gate"]["findings"] if finding["metric"] == "recall@10"} == {18}
    assert tiny(options={"miss": EVERY_SESSION}, update_snapshots=True).verdict == "updated"
