"""A test that uses the `subtests` fixture counts once, as any other."""

import pytest

pytestmark = pytest.mark.needs("_pytest.subtests")

SUITE = """
import pytest

pytestmark = pytest.mark.memorybench("locomo", data="tiny.json")

def test_parts(retrieval, subtests):
    with subtests.test("found"):
        assert retrieval.found_evidence, "it was not found"
    with subtests.test("skipped"):
        pytest.skip("not today")
    with subtests.test("passes"):
        pass
"""


def test_an_assertion_that_fails_in_a_subtest_is_a_miss(project, workers):
    project.write("test_suite.py", SUITE)
    first = project.store("--update-snapshots", *workers, miss=["box0"])
    assert (first.code, first.score("pass_rate:test_parts")) == (0, (pytest.approx(10 / 12), 12)), first
    # The gate's own test passes too.
    assert first.says("11 passed, 2 missed")
    assert project.store(*workers, miss=["box0"]).verdict == "pass"


def test_it_fails_the_test_under_strict(project):
    project.write("test_suite.py", SUITE)
    run = project.store("--mb-strict", miss=["box0"])
    assert (run.code, run.verdict) == (1, "no-baseline") and run.says("2 failed") and run.says("it was not found")


@pytest.mark.parametrize("indent", ["    ", "        "], ids=["after", "inside"])
def test_a_miss_hides_no_error(project, indent):
    project.write("test_suite.py", f"{SUITE}{indent}1 / retrieval.found_evidence\n")
    run = project.store(miss=["box0"])
    assert run.verdict == "incomplete" and run.says("ZeroDivisionError")
