"""The conformance check, under the name by which copies of `suites/conformance` import it."""

from pytest_memorybench.conformance import PROPERTIES, Checker, Outcome, bound

__all__ = ["PROPERTIES", "Checker", "Outcome", "bound"]
