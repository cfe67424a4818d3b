"""New weights under an old name."""

import shutil
from pathlib import Path

import pytest

from pytest_memorybench.models.chat import chat_model
from pytest_memorybench.models.runtime import Estimated
from tests.fake_openai import FakeOpenAI


def listing(kind, name, version):
    if kind == "Ollama":
        return {"/api/tags": {"models": [{"name": f"{name}:latest", "digest": f"{version}" * 64}]}}
    if kind == "one model":
        return {"/v1/models": {"data": [{"id": f"model-{version}"}]}}
    return {
        "/v1/models": {"data": [{"id": "model.gguf", "meta": {"size": 1000 + version}}]},
        "/props": {"default_generation_settings": {}, "model_path": "/home/ana/model.gguf"},
    }


@pytest.mark.parametrize("kind", ["Ollama", "llama.cpp", "one model"])
def test_weights_that_the_server_lists_are_noticed_before_any_reply_is_reused(run, server, name, model_with, kind):
    replies = []
    for version in (1, 1, 2, 2, 1):
        server.routes, server.reply = listing(kind, name, version), lambda request, version=version: f"v{version}"
        reply = model_with().complete("Hi")
        replies.append((reply.text, reply.cached, len(run.runtime.warnings)))
    assert replies == [("v1", False, 0), ("v1", True, 0), ("v2", False, 1), ("v2", True, 0), ("v1", True, 1)]


def test_a_name_in_the_replies_is_recorded_and_its_change_ends_the_old_cache(run, server, model_with):
    server.served = "/home/ana/models/gpt-2024"
    model_with().complete("One")
    assert model_with().complete("One").cached
    assert run.runtime.ledger.totals()[0].served == ("gpt-2024",)
    server.served = "gpt-2025"
    model = model_with()
    assert [model.complete(prompt).cached for prompt in ("Two", "One", "Two")] == [False, False, True]
    assert run.runtime.ledger.totals()[0].served == ("gpt-2025",)
    assert "gpt-2025, not gpt-2024" in run.runtime.warnings[0]


def test_a_router_that_replies_under_two_names_keeps_its_cache(run, server, model_with):
    model = model_with()
    for server.served in ("small", "large"):
        model.complete(server.served)
    assert "both small and large" in run.runtime.warnings[0]
    assert all(model_with().complete(prompt).cached for prompt in ("small", "large"))


def test_cached_replies_need_no_server(run):
    with FakeOpenAI() as server:
        for version in (1, 2):
            server.routes, server.reply = listing("Ollama", "fake", version), lambda request, v=version: f"v{v}"
            run()
            chat_model(server.spec(), run.runtime).complete("Hi")
    run()
    assert chat_model(server.spec(), run.runtime).complete("Hi").text == "v2"


def test_the_stored_record_of_a_served_model_still_opens(run, tmp_path, monkeypatch):
    stored = Path(__file__).parents[1] / "promises"
    cache = shutil.copytree(stored / "format-1" / "cache", tmp_path / "cache")
    shutil.copytree(stored / "servers-1", cache / "servers-1")
    monkeypatch.setenv("MEMORYBENCH_CACHE", str(cache))
    run(estimate=True)
    # The record says that the model which wrote the cached reply has been replaced.
    with pytest.raises(Estimated):
        chat_model("openai:stored", run.runtime).complete("What is in the box?")
