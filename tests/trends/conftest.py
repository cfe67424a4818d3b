import pytest

from tests.comparing.conftest import cli as cli
from tests.trends.histories import History


@pytest.fixture
def history(tmp_path, monkeypatch):
    return History(tmp_path, monkeypatch)
