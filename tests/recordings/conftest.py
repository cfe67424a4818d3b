import contextlib
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import pytest_memorybench as mb
from pytest_memorybench.config.settings import Settings
from pytest_memorybench.models.runtime import runtime_for
from pytest_memorybench.recordings.tap import Tap
from tests.recordings.model import ANTHROPIC_KEY, OPENAI_KEY, Model


@pytest.fixture(autouse=True)
def model(monkeypatch, _isolated):
    """The upstream of both makers' APIs, so that no test can reach another."""
    monkeypatch.setattr("pytest_memorybench.support.clock.sleep", lambda seconds: None)
    for name in ("OPENAI_API_BASE", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    for name in ("LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    with Model() as model:
        monkeypatch.setenv("OPENAI_BASE_URL", model.url)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url.removesuffix("/v1"))
        monkeypatch.setenv("OPENAI_API_KEY", OPENAI_KEY)
        monkeypatch.setenv("ANTHROPIC_API_KEY", ANTHROPIC_KEY)
        yield model


@pytest.fixture
def history(tmp_path):
    """Opens a history at the gateway, with no provider. What it yields is complete once the block has ended."""

    @contextlib.contextmanager
    def opened(name="h", repeat=1, **chosen):
        settings = Settings(tmp_path, tmp_path, recordings=tmp_path / "recordings", **chosen)
        runtime, reports = runtime_for(settings), []
        tap = Tap(settings, runtime, ("data", "system", name, repeat), "mb-1", (), lambda *said: reports.append(said))
        seen = SimpleNamespace(tap=tap, reports=reports)
        try:
            yield seen
        finally:
            seen.calls, seen.spent = tap.close(wait=True), runtime.ledger.totals()

    opened.folder = tmp_path / "recordings"
    opened.file = opened.folder / "data" / "system" / "h.jsonl"
    return opened


@pytest.fixture
def system(project, monkeypatch):
    """The scratch project as the working folder, with the providers of `systems.py`."""
    shutil.copy(Path(__file__).with_name("systems.py"), project.root)
    monkeypatch.chdir(project.root)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return project


@pytest.fixture
def run(system):
    def run(provider="systems.py:Extractor", options=None, **settings):
        settings = {"data": "tiny.json", "recordings": "recordings", **settings}
        return mb.run("locomo", provider, options=options, progress=False, **settings)

    return run
