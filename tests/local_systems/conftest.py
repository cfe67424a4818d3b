import os
from datetime import datetime
from pathlib import Path

import pytest

from pytest_memorybench import Session, Turn
from pytest_memorybench.hosting.handle import ProviderHandle
from pytest_memorybench.hosting.registry import ProviderSpec
from pytest_memorybench.models.budget import Budget
from pytest_memorybench.models.runtime import Runtime
from pytest_memorybench.providers.catalog import BUILT_IN
from tests.fake_openai import FakeOpenAI

ROOT = Path(__file__).parents[2]


@pytest.fixture
def environment():
    """A function from a system's name to the folder of programs that `make setup-systems` installs for it."""

    def find(system):
        folder = ROOT / f".venv-{system}" / ("Scripts" if os.name == "nt" else "bin")
        assert folder.is_dir(), "Run `make setup-systems` first."
        return folder

    return find


@pytest.fixture
def budget():
    return Budget()


@pytest.fixture
def start(budget):
    """A function from a built-in provider's name and options to an instance, as a run would call it."""
    handles = []

    def started(name, **options):
        spec = ProviderSpec(name, BUILT_IN[name], ROOT, options, Runtime(budget))
        spec.preflight()
        handles.append(ProviderHandle(spec.create, "mb-test"))
        return handles[-1]

    yield started
    for handle in handles:
        handle.close()


@pytest.fixture
def models():
    with FakeOpenAI() as server:
        yield server


@pytest.fixture
def sessions():
    return [
        Session(
            "D1",
            datetime(2023, 5, 8, 13, 56),
            (Turn("D1:1", "Ada", "user", "I adopted a greyhound."), Turn("D1:2", "Ben", "assistant", "I play cello.")),
        ),
        Session("D2", datetime(2023, 6, 1, 9, 30), (Turn("D2:1", "Ada", "user", "I moved to Porto."),)),
    ]
