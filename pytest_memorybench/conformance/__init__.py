"""Testing that a provider has the properties that scores depend on."""

from pytest_memorybench.conformance.checker import Checker, Outcome, bound, replay
from pytest_memorybench.conformance.properties import PROPERTIES

__all__ = ["PROPERTIES", "Checker", "Outcome", "bound", "replay"]
