import json
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_memorybench import Memory
from pytest_memorybench.core.errors import ProviderError, Unavailable
from pytest_memorybench.providers import yourmemory
from pytest_memorybench.providers.remote.mcp_client import McpClient
from tests.hosted.helpers import MAY, ask, namespace, session

SERVER = str(Path(__file__).parent / "fakes" / "yourmemory_server.py")


@pytest.fixture
def token(tmp_path, monkeypatch):
    """The activation file of a home folder of our own. The command that is started runs the fake."""
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.setattr(yourmemory, "McpClient", lambda name, server: McpClient(name, replace(server, args=[SERVER])))
    (tmp_path / ".yourmemory").mkdir()
    return tmp_path / ".yourmemory" / "token"


def test_it_is_skipped_without_its_command_or_its_activation(token):
    with pytest.raises(Unavailable, match="uv tool install yourmemory"):
        yourmemory.YourMemory.preflight(command=str(token.with_name("absent")))
    with pytest.raises(Unavailable, match="yourmemory-register"):
        yourmemory.YourMemory.preflight(command=sys.executable)


@pytest.mark.needs("mcp")
def test_an_expired_token_is_a_skip_not_a_zero(token):
    token.write_text("expired", encoding="utf-8")
    with pytest.raises(Unavailable, match="expired"):
        yourmemory.YourMemory(namespace(), command=sys.executable)


@pytest.mark.needs("mcp")
def test_sources_follow_what_the_server_did_with_each_turn(token, closing, tmp_path):
    token.write_text("valid", encoding="utf-8")
    provider = closing(yourmemory.YourMemory(namespace(), command=sys.executable))
    provider.add(session("I row. And you?", "reinforce", "I swim.", "merge", "I run.", "replace", "trivial"))
    assert ask(provider, "sport") == [
        Memory("Ann: I row. And you?", ("D1:1",), MAY),
        Memory("Ann: I swim.\nBo: merge", ("D1:3", "D1:4"), MAY),
        Memory("Bo: replace", ("D1:6",), MAY),
    ]
    assert (provider.counters, provider.version) == ({"writes_declined": 1}, "1.4.87")
    with pytest.raises(ProviderError, match="not permitted"):
        provider.add(session("forbidden"))

    environment = json.loads((tmp_path / "environment.json").read_text(encoding="utf-8"))
    folder = Path(environment["YOURMEMORY_DB"]).parent
    assert (environment["YOURMEMORY_TELEMETRY"], folder.is_dir()) == ("off", True)
    provider.close()
    assert not folder.exists()
