"""The server's real window: a prompt is read whole, fitted, or an error that names the cause."""

import pytest

from pytest_memorybench import Memory
from pytest_memorybench.core.errors import ModelError
from pytest_memorybench.models import reply_cache
from pytest_memorybench.models.base import PromptTooLong
from pytest_memorybench.models.spec import parse_chat
from tests.answers.conftest import ask, grader
from tests.fake_openai import Fault, count_tokens

WINDOW = 2000


def tells(name):
    """The routes by which each kind of server tells its window."""
    tagged = {"name": f"{name}:latest", "digest": "a" * 64}
    return {
        "vLLM": {"/v1/models": {"data": [{"id": "other", "max_model_len": 9}, {"id": name, "max_model_len": WINDOW}]}},
        "llama.cpp": {"/props": {"default_generation_settings": {"n_ctx": WINDOW}}},
        "Ollama": {"/api/tags": {"models": [tagged]}, "/api/ps": {"models": [{**tagged, "context_length": WINDOW}]}},
        "old Ollama": {"/api/tags": {"models": [tagged]}, "/api/show": {"parameters": f"top_k 4\nnum_ctx  {WINDOW}"}},
        "LM Studio": {"/api/v0/models": {"data": [{"id": name, "loaded_context_length": WINDOW}]}},
    }


def counted(read, written=1, reason="stop", **usage):
    choice = {"message": {"content": "Oslo"}, "finish_reason": reason}
    return Fault(body={"choices": [choice], "usage": {"prompt_tokens": read, "completion_tokens": written, **usage}})


def memories(count, word="word"):
    return [Memory(f"<{number}> " + f"{word} " * 100) for number in range(count)]


@pytest.mark.parametrize("kind", tells(""))
def test_a_long_context_is_fitted_to_the_window_that_the_server_tells(run, server, name, kind):
    server.routes = tells(name)[kind]
    answering = grader(server.spec(name), runtime=run.runtime)
    answered = answering.answer(ask(), memories(40), {})
    (request,) = server.requests
    assert 0 < answered.shown == 40 - answered.cut
    assert "<0>" in request.prompt
    assert count_tokens(request.prompt) + 512 < WINDOW
    assert "window of 2000 tokens" in run.runtime.warnings[0]
    assert answering.fingerprint["window"] is None


def test_a_context_that_the_server_can_read_is_not_cut_by_a_cautious_count(run, server, name):
    server.routes = tells(name)["Ollama"]
    assert grader(server.spec(name), runtime=run.runtime).answer(ask(), memories(14), {}).cut == 0
    assert run.runtime.warnings == []


def test_a_prompt_that_overflows_by_a_little_is_fitted_and_a_rerun_is_free(run, server, name):
    server.routes = tells(name)["Ollama"]
    server.reply = lambda request: counted(min(len(request.prompt) // 4, WINDOW))
    answers = []
    for _ in range(2):
        run()
        answers.append(grader(server.spec(name), runtime=run.runtime).answer(ask(), memories(10, "Llanfairpwll"), {}))
    assert answers[0].cut == answers[1].cut > 0
    assert len(server.requests) == 2


def test_a_window_that_only_a_refusal_tells_is_used(run, server, name):
    refusal = Fault.http(400, f"This model's maximum context length is {WINDOW} tokens. However, you sent more.")
    server.reply = lambda request: refusal if count_tokens(request.prompt) > WINDOW else "Oslo"
    assert grader(server.spec(name), runtime=run.runtime).answer(ask(), memories(40), {}).cut > 0


def test_without_a_known_window_the_advice_is_a_new_run(run, server, name):
    server.reply = lambda request: counted(2048)
    with pytest.raises(ModelError, match=r"cut the prompt.*context-window.*start a new run"):
        grader(server.spec(name), runtime=run.runtime).answer(ask(), memories(40), {})


def test_a_reply_that_the_first_release_cached_for_a_cut_prompt_is_not_used(server, name, model_with):
    server.routes = tells(name)["Ollama"]
    prompts = ["short", "Llanfairpwll " * 1000]
    for prompt in prompts:
        key = reply_cache.digest(parse_chat(server.spec(name)).identity(), "", prompt, 256, 0)
        reply_cache.write(key, reply_cache.CachedReply("Graz", 1.0, (), checked=False), replace=True)
    assert [model_with().complete(prompt).cached for prompt in prompts] == [True, False]


@pytest.mark.parametrize("told", [True, False])
def test_a_reply_that_runs_into_the_end_of_the_window_says_so(server, name, model_with, told):
    server.routes = {"/props": {"default_generation_settings": {"n_ctx": 2048}}} if told else {}
    server.reply = lambda request: counted(2040, 8, "length")
    with pytest.raises(PromptTooLong, match=r"window of 2048 tokens is full.*llama.cpp: -c") as raised:
        model_with().complete("word " * 1900)
    assert "context" not in str(raised.value).replace("CONTEXT", "")
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("words", "read", "cut"),
    [(9000, 3000, True), (4500, 4096, True), (4000, 4096, False), (4500, 4400, False), (4500, 10, False)],
)
def test_a_server_that_tells_no_window_is_caught_by_its_count(server, model_with, words, read, cut):
    server.reply = lambda request: counted(read)
    if cut:
        with pytest.raises(PromptTooLong, match="cut the prompt"):
            model_with().complete("word " * words)
    else:
        assert model_with().complete("word " * words).text == "Oslo"


@pytest.mark.parametrize(
    "kept", [{"prompt_tokens_details": {"cached_tokens": 3000}}, {"cache_read_input_tokens": 3000}]
)
def test_usage_that_names_the_cached_prefix_apart_is_no_cut(server, model_with, kept):
    server.reply = lambda request: counted(1024, **kept)
    assert model_with().complete("word " * 4024).text == "Oslo"
    assert len(server.requests) == 1


def test_usage_that_leaves_out_the_cached_prefix_is_no_cut(server, model_with):
    prefix = "word " * 3000
    server.reply = lambda request: counted(count_tokens(request.prompt.removeprefix(prefix)))
    model = model_with()
    assert [model.complete(prefix + "more " * words).text for words in (300, 1200, 1300)] == ["Oslo"] * 3
    assert len(server.requests) == 4


@pytest.mark.parametrize("junk", [[], {"data": 7, "models": "x"}, {"data": [None], "models": [{"name": 3}]}, b"<html>"])
def test_routes_that_answer_with_junk_tell_nothing(server, model_with, junk):
    server.routes = dict.fromkeys(["/v1/models", "/props", "/api/tags", "/api/ps", "/api/v0/models"], junk)
    assert model_with().complete("word " * 5000).text == "OK"


def test_the_window_is_asked_for_once_the_model_has_loaded(server, name, model_with, pauses):
    loading = Fault.http(503, "Loading model", retry_after=None)
    server.routes["/v1/models"] = lambda: tells(name)["vLLM"]["/v1/models"] if sum(pauses) > 24 else loading
    with pytest.raises(PromptTooLong, match="window of 2000"):
        model_with().complete("word " * 5000)
