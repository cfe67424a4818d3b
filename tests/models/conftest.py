import uuid

import pytest

from pytest_memorybench.config.model_table import ModelTerms
from pytest_memorybench.models.budget import Budget
from pytest_memorybench.models.chat import chat_model
from pytest_memorybench.models.runtime import Runtime
from pytest_memorybench.support import clock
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
def model_with(run, server, name):
    """A function from the settings of a model's table to that model, in a new run."""

    def make(budget=None, **table):
        run(budget, terms={name: ModelTerms(**table)})
        return chat_model(server.spec(name), run.runtime)

    return make


@pytest.fixture
def pauses(monkeypatch):
    """The waits between tries, recorded and not slept."""
    waits = []
    monkeypatch.setattr(clock, "sleep", waits.append)
    return waits


@pytest.fixture
def run(pauses):
    """Start a run with these settings, and return its budget. `run.runtime` is that of the latest run."""

    def start(budget=None, **settings):
        start.runtime = Runtime(budget or Budget(), progress=start.progress.append, **settings)
        return start.runtime.ledger

    start.progress = []
    return start


@pytest.fixture(autouse=True)
def budget(run):
    return run()
