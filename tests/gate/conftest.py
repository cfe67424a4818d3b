import os
import subprocess
from dataclasses import replace

import pytest

from pytest_memorybench.gate.decide import decide
from pytest_memorybench.gate.settings import GateSettings
from tests.gate.results import update


@pytest.fixture
def settings(tmp_path):
    return GateSettings(tmp_path / "snapshots", update_command="pytest suites/tiny --update-snapshots")


@pytest.fixture
def path(settings):
    return settings.snapshot_dir / "tiny" / "store.json"


@pytest.fixture
def gate(settings):
    def run(before, after, **chosen):
        assert update(before, settings).verdict == "updated"
        return decide(after, replace(settings, **chosen))

    return run


@pytest.fixture
def commit(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)

    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        subprocess.run(["git", *identity, *arguments], cwd=tmp_path, check=True, capture_output=True)

    git("init", "--initial-branch=main")
    return lambda: (git("add", "."), git("commit", "--allow-empty", "-m", "Baseline"))
