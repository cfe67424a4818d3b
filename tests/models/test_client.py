"""Requests that a memory system wrote go through the client that the answerer and the judges use."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_memorybench.core.errors import ModelError
from pytest_memorybench.models.chat import chat_model
from pytest_memorybench.models.openai_client import CutOff, client_for
from pytest_memorybench.models.spec import parse_chat
from pytest_memorybench.models.waiting import Watch
from tests.fake_openai import Fault

HELLO = {"messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]}
TOOLS = [{"type": "function", "function": {"name": name}} for name in ("add", "drop")]


@pytest.fixture
def client(run, server, name):
    return client_for(parse_chat(server.spec(name)), run.runtime)


def refusing(server, condition, words):
    server.reply = lambda request: Fault.http(400, words) if condition(request.body) else "OK"


def test_no_limit_is_added_to_a_request_without_one(server, client):
    client.chat(HELLO)
    assert set(server.requests[0].body) == {"model", "messages"}


def test_what_one_part_learns_of_a_server_holds_for_the_others(run, server, client, name):
    refusing(server, lambda body: "max_tokens" in body, "Unsupported: 'max_tokens'. Use 'max_completion_tokens'.")
    chat_model(server.spec(name), run.runtime).complete("Hi")
    client.chat({**HELLO, "max_tokens": 2000})
    assert [request.body.get("max_completion_tokens") for request in server.requests] == [None, 256, 2000]


@pytest.mark.parametrize(
    ("words", "most"),
    [
        ("This model's maximum context length is 16384 tokens. However, you requested 16390 tokens.", 16_378),
        ("Input and output exceed the context window.", 16_378),
        ("max_tokens is too large: 16384. This model supports at most 4096 completion tokens.", 4096),
    ],
)
def test_a_limit_that_the_server_cannot_give_is_lowered(server, client, words, most):
    refusing(server, lambda body: body["max_tokens"] > most, words)
    client.chat({**HELLO, "max_tokens": 16384})
    assert 4096 <= server.requests[-1].body["max_tokens"] <= most


def test_a_schema_that_a_system_needs_goes_into_its_prompt(server, client):
    refusing(server, lambda body: body["response_format"]["type"] == "json_schema", "json_schema is not supported")
    client.chat({**HELLO, "response_format": {"type": "json_schema", "json_schema": {"schema": {"title": "Edges"}}}})
    assert server.requests[-1].body["response_format"] == {"type": "json_object"}
    assert '{"title": "Edges"}' in server.requests[-1].prompt


def test_a_choice_of_tool_becomes_the_only_tool(server, client):
    refusing(server, lambda body: isinstance(body["tool_choice"], dict), "Invalid tool_choice type: 'object'.")
    client.chat({**HELLO, "tools": TOOLS, "tool_choice": TOOLS[1]})
    assert (server.requests[-1].body["tools"], server.requests[-1].body["tool_choice"]) == (TOOLS[1:], "required")


def test_a_model_without_a_system_role_reads_that_text_first(server, client):
    refusing(server, lambda body: len(body["messages"]) == 2, "System role not supported")
    client.chat(HELLO)
    assert server.requests[-1].body["messages"] == [{"role": "user", "content": "Be brief.\n\nHello"}]


def test_a_system_that_leaves_no_room_to_think_is_given_some(server, client):
    server.reply = lambda request: "OK" if request.body["max_tokens"] > 3000 else Fault.cut_off(None)
    for _ in range(2):
        client.chat({**HELLO, "max_tokens": 2000})
    assert [request.body["max_tokens"] for request in server.requests] == [2000, 8192, 8192]


@pytest.mark.parametrize(
    ("reason", "error"),
    [("length", CutOff), ("content_filter", ModelError), ("insufficient_system_resource", ModelError)],
)
def test_a_system_gets_only_finished_replies(server, client, reason, error):
    server.reply = lambda request: Fault(text='{"facts": [', finish_reason=reason)
    with pytest.raises(error):
        client.chat(HELLO)


def test_a_server_that_tells_of_one_slot_is_said_to_queue(run, server, model_with):
    server.routes["/props"] = {"default_generation_settings": {"n_ctx": 4096}, "total_slots": 1}
    model = model_with()
    model.complete("Alone")
    assert run.runtime.warnings == []
    together = threading.Barrier(2, timeout=60)
    server.reply = lambda request: f"OK {together.wait()}"
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(model.complete, "ab"))
    (warning,) = run.runtime.warnings
    assert "counts as answer time" in warning
    assert "--mb-concurrency 1" in warning


@pytest.mark.parametrize(
    ("seconds", "queued"),
    [
        ([1, 2, 3, 4, 5, 6, 7, 8], True),
        ([1.0, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.7], False),
        ([8, 7, 6, 5, 4, 3, 2, 1], False),
    ],
    ids=["one slot", "parallel", "uneven replies"],
)
def test_a_queue_is_told_from_the_times_of_eight_calls_at_once(monkeypatch, seconds, queued):
    now = 0
    monkeypatch.setattr(time, "monotonic", lambda: now)
    watch = Watch("m", 600, lambda line: None)
    calls = [watch.request() for _ in seconds]
    for call in calls:
        call.__enter__()
    for now, call in sorted(zip(seconds, calls, strict=True)):  # noqa: B007
        call.__exit__(None, None, None)
    assert watch.looks_queued == queued
