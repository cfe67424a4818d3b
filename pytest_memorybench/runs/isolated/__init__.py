"""`python=PATH`: a provider in another interpreter, behind an object that looks like the provider itself."""

from pytest_memorybench.runs.isolated.proxy import IsolatedFactory, isolated_factory

__all__ = ["IsolatedFactory", "isolated_factory"]
