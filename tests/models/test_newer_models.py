"""Models that have been shut down, and what their successors refuse."""

import re
from pathlib import Path

import pytest

from pytest_memorybench.config.model_table import ModelTerms
from pytest_memorybench.core.errors import ModelError, RunStopped
from pytest_memorybench.models.openai_client import client_for
from pytest_memorybench.models.spec import parse_chat
from tests.fake_openai import Fault

PLAIN = {"messages": [{"role": "user", "content": "Hello"}]}
WITH_TOOLS = {**PLAIN, "tools": [{"type": "function", "function": {"name": "note"}}]}


@pytest.fixture
def chat(server, run, name):
    def reply(request):
        effort = request.body.get("reasoning_effort")
        if effort == "minimal":
            return Fault.http(400, "Unsupported value: 'reasoning_effort' does not support 'minimal'.")
        return Fault.tools_with_reasoning() if "tools" in request.body and effort != "none" else "Hello"

    server.reply = reply
    return lambda body: client_for(parse_chat(server.spec(name)), run.runtime).chat(body)


def efforts(server):
    return [request.body.get("reasoning_effort") for request in server.chats]


@pytest.mark.parametrize("asked", [None, "high"])
def test_reasoning_is_turned_off_only_beside_tools(chat, server, run, asked):
    effort = {"reasoning_effort": asked} if asked else {}
    for body in (WITH_TOOLS, PLAIN, WITH_TOOLS):
        chat({**body, **effort})
    assert efforts(server) == [asked, "none", asked, "none"]
    assert 'reasoning_effort "none" beside tools' in run.runtime.warnings[0]


def test_also_after_the_model_refused_another_effort(chat, server):
    chat({**PLAIN, "reasoning_effort": "minimal"})
    chat(WITH_TOOLS)
    assert efforts(server) == ["minimal", None, None, "none"]


def test_an_effort_that_the_user_set_is_not_overruled(chat, server, run, name):
    run(terms={name: ModelTerms(reasoning_effort="low")})
    with pytest.raises(ModelError, match="Set reasoning_effort to"):
        chat(WITH_TOOLS)
    assert efforts(server) == ["low"]


@pytest.mark.parametrize("status", [400, 404, 410])
def test_a_model_that_is_shut_down_stops_the_run_and_says_how_to_name_another(chat, server, name, status):
    server.reply = lambda request: Fault.shut_down(name, status)
    with pytest.raises(RunStopped, match=r"name another.*--mb-answerer.*llm="):
        chat(PLAIN)
    assert len(server.chats) == 1


def test_no_command_message_or_example_suggests_a_model_that_is_shut_down():
    root = Path(__file__).parents[2]
    suggested = re.compile(r"""(openai:|model["']? ?[=:] ?["']?)gpt-(4o-mini|4\.1|5-mini)""")
    files = [path for top in ("docs", "examples", "suites", "pytest_memorybench") for path in (root / top).rglob("*")]
    texts = [path for path in (root / "README.md", *files) if path.suffix in (".md", ".py", ".yml", ".toml")]
    assert len(texts) > 100
    assert [path.name for path in texts if suggested.search(path.read_text("utf-8"))] == []
