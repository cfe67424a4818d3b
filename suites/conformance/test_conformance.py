"""Does a provider have the properties that scores depend on? The same check as `memorybench check`."""

import contextlib

import pytest

from pytest_memorybench import Unavailable
from pytest_memorybench.conformance import PROPERTIES, Checker


@pytest.fixture(scope="module")
def checker_for():
    """One checker for each provider, so that its properties can share an ingest."""
    checkers = {}
    with contextlib.ExitStack() as stack:

        def checker(spec):
            if spec.name not in checkers:
                checkers[spec.name] = stack.enter_context(Checker(spec))
            return checkers[spec.name]

        yield checker


@pytest.mark.parametrize("name", PROPERTIES)
def test_property(provider_spec, checker_for, name):
    try:
        outcome = checker_for(provider_spec).check(name)
    except Unavailable as reason:
        pytest.skip(str(reason))
    if outcome.status == "skipped":
        pytest.skip(outcome.explanation)
    if outcome.status == "failed":
        pytest.fail(outcome.explanation, pytrace=False)
