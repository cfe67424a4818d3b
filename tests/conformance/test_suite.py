"""`suites/conformance` against its baseline."""

import shutil
from pathlib import Path

import pytest

from pytest_memorybench.support.paths import bundled

STORE = """
from pathlib import Path
from pytest_memorybench.providers.bm25 import Bm25

FAULTS, EVERYONE = Path("faults.txt").read_text().split(), []

class Store(Bm25):
    deterministic = False

    def add(self, session):
        if "down" in FAULTS:
            raise ConnectionError("the store is down")
        super().add(session)
        EVERYONE.extend(turn.text for turn in session.turns)

    def search(self, query, k):
        return (EVERYONE[:1] * ("leak" in FAULTS) + super().search(query, k))[:k]

if "no-forget" in FAULTS:
    Store.forget = None
"""


@pytest.fixture
def conformance(project):
    shutil.copytree(bundled("suites") / "conformance", project.root / "conformance")
    suite = project.root / "conformance" / "test_conformance.py"
    # Three properties, to be quick.
    few = suite.read_text(encoding="utf-8").replace('"name", PROPERTIES', '"name", ["finds", "starts-empty", "forget"]')
    suite.write_text(few, encoding="utf-8")
    project.write("store.py", STORE)

    def run(faults, *flags):
        project.write("faults.txt", faults)
        return project.pytest("conformance", "--provider=store.py:Store", "--mb-fail-on=partial", *flags)

    return run


def test_a_lost_property_is_a_regression_and_the_bound_comes_first(conformance):
    assert conformance("", "--update-snapshots").says("one that is lost is a regression")
    run = conformance("leak", "-n", "1")

    assert (run.code, run.verdict) == (1, "regression"), run
    assert run.says("must hold: conformance-property[forget], conformance-property[starts-empty]."), run
    assert run.output.index("for each provider: at most") < run.output.index("[100%]")


@pytest.mark.parametrize("lack", ["leak", "no-forget"])
def test_a_property_that_it_never_had_stays_green(conformance, lack):
    assert conformance(lack, "--update-snapshots").verdict == "updated"
    run = conformance(lack)
    assert (run.code, run.verdict) == (0, "pass"), run


@pytest.mark.parametrize("fault", ["no-forget", "down"])
def test_a_property_that_can_no_longer_be_checked_fails(conformance, fault):
    conformance("", "--update-snapshots")
    run = conformance(fault, "--mb-fail-on=no-baseline")
    assert run.code == 1, run


def test_a_limit_on_histories_leaves_out_no_property(conformance):
    assert conformance("", "--update-snapshots", "--mb-histories=1").score("pass_rate:scenario") == (1, 3)


def test_a_broken_store_gets_no_baseline(conformance, project):
    assert conformance("down", "--update-snapshots").verdict == "incomplete"
    assert not (project.root / "snapshots").exists()


def test_the_timeout_applies(conformance):
    hangs = f"--provider={Path(__file__).with_name('stores.py')}:Hangs"
    run = conformance("", hangs, "--mb-timeout=1", "-k", "finds")
    assert run.code == 1 and run.says("timed out after 1 s"), run


def test_a_plain_test_of_a_checker_fails_by_itself(project):
    """As the suite of 0.2.0 does, of which projects have copies."""
    project.write(
        "test_plain.py",
        """
from pytest_memorybench.conformance import Checker

def test_early_sessions(provider_spec):
    with Checker(provider_spec) as checker:
        assert checker.check("early-sessions").status == "passed"
""",
    )
    run = project.pytest("test_plain.py", "--provider=bm25,recent")
    assert run.says("1 failed, 1 passed") and run.says("FAILED test_plain.py::test_early_sessions[recent]"), run


def test_a_store_that_instances_share_is_really_reopened(project):
    shutil.copytree(bundled("suites") / "conformance", project.root / "conformance")
    project.write(
        "wiping.py",
        """
HELD, OPEN = {}, set()

class Store:
    def __init__(self, namespace):
        if not OPEN:
            HELD.clear()
        OPEN.add(self)
        self.name = namespace
    def add(self, session):
        HELD.setdefault(self.name, []).extend(turn.text for turn in session.turns)
    def search(self, query, k):
        return HELD.get(self.name, [])[::-1][:k]
    def delete(self):
        HELD.pop(self.name, None)
    def close(self):
        OPEN.discard(self)
    @staticmethod
    def namespaces():
        return list(HELD)
""",
    )
    run = project.pytest("conformance", "--provider=wiping.py:Store", "-k", "persistence or finds")
    assert run.score("pass_rate:scenario") == (0.5, 2), run
