import pytest

from pytest_memorybench.gate.settings import GateSettings


@pytest.fixture
def settings(tmp_path):
    return GateSettings(tmp_path / "snapshots", update_command="pytest suites/tiny --update-snapshots")


@pytest.fixture
def path(settings):
    return settings.snapshot_dir / "tiny" / "store.json"
