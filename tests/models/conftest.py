import contextlib
import uuid

import pytest

from pytest_memorybench.models import calls, runtime
from pytest_memorybench.models.budget import Budget
from tests.fake_openai import FakeOpenAI


@pytest.fixture(scope="session")
def _listening():
    """One for all tests, because each new address costs a new client."""
    with FakeOpenAI() as server:
        yield server


@pytest.fixture
def server(_listening):
    _listening.reset()
    return _listening


@pytest.fixture
def name():
    """A model that no other test has taught this process anything about."""
    return f"model-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def pauses(monkeypatch):
    """The waits between tries, recorded and not slept."""
    waits = []
    monkeypatch.setattr(calls, "sleep", waits.append)
    return waits


@pytest.fixture
def run(pauses):
    """Start a run with these `Runtime` settings, and return its budget."""
    with contextlib.ExitStack() as stack:

        def start(budget=None, **settings):
            budget = budget or Budget()
            stack.enter_context(runtime.using(runtime.Runtime(ledger=budget, **settings)))
            return budget

        yield start


@pytest.fixture(autouse=True)
def budget(run):
    return run()
