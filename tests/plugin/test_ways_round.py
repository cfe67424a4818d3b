"""No feature of pytest, or of a common plugin, gives a broken system a green run."""

import itertools
import os
import signal

import pytest

from tests.ways_round import DISGUISES, FEATURES, WaysRound

pytestmark = [
    pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals"),
    pytest.mark.needs("pytest_timeout", "pytest_rerunfailures", "random_order"),
]


@pytest.fixture(scope="module")
def ways(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MEMORYBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        return WaysRound(tmp_path_factory.mktemp("ways"))


@pytest.mark.parametrize(("feature", "disguise"), list(zip(FEATURES, itertools.cycle(DISGUISES))))
def test_a_miss_counts_however_the_test_puts_it(ways, feature, disguise):
    assert ways.play("disguised-miss", feature, feature, disguise=disguise) == "caught"


@pytest.mark.parametrize(
    ("kind", "feature"),
    [("last-failed", "plain"), ("changed-code", "workers"), ("failed-future", "plain"), ("test-timeout", "plain")],
)
def test_a_failure_is_never_a_pass(ways, kind, feature):
    assert ways.play(kind, 0, feature) == "caught"


@pytest.mark.parametrize(
    ("feature", "method", "number"),
    [("plain", "add", signal.SIGTERM), ("workers", "search", signal.SIGTERM), ("plain", "__init__", signal.SIGINT)],
)
def test_a_signal_leaves_a_summary_and_no_namespace(ways, feature, method, number):
    assert ways.play("signal", method, feature, method=method, number=number) == "caught"
