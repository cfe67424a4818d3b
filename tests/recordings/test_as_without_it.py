"""A system behaves behind the gateway as it does without it, or the run is incomplete."""

import json
import os
import uuid
from datetime import date, datetime, timedelta

import httpx
import pytest
import time_machine

from pytest_memorybench.core.errors import ProviderError
from tests.fake_openai import Fault
from tests.recordings.model import ANTHROPIC_KEY, OPENAI_KEY, Model

HI = [{"role": "user", "content": "Hi"}]


@pytest.fixture
def openai():
    return pytest.importorskip("openai")


@pytest.fixture
def anthropic():
    return pytest.importorskip("anthropic")


@pytest.fixture(scope="module")
def post():
    with httpx.Client() as client:
        yield lambda route, **request: client.post(
            os.environ["OPENAI_BASE_URL"] + route,
            headers={"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"},
            **request,
        )


def serve(model, route, reply):
    """Let `reply` answer the requests whose path ends so. Where it returns None, the model does."""
    usual = model.respond

    def respond(request):
        given = reply(request) if request.path.partition("?")[0].endswith(route) else None
        if given is None:
            return usual(request)
        model.requests.append(request)
        return (given, given.body) if isinstance(given, Fault) else (Fault(), given)

    model.respond = respond


def stream_of(events):
    lines = (f"event: {event.get('type')}\n" * ("type" in event) + f"data: {json.dumps(event)}\n\n" for event in events)
    return Fault(body="".join(lines).encode(), headers={"Content-Type": "text/event-stream"})


def recorded(history):
    return history.file.read_text("utf-8")


@pytest.mark.parametrize("shape", [lambda results: {"results": results, "usage": {"total_tokens": 9}}, list])
def test_a_reranker_is_recorded_without_the_texts_that_it_repeats(history, model, post, shape):
    def ranked(documents):
        return shape([{"index": n, "document": {"text": documents[n]}} for n in (1, 0)])

    serve(model, "/rerank", lambda request: ranked(request.body["documents"]))
    for mode in ("new", "none"):
        documents = [f"Leeks, noted as {uuid.uuid4()}", f"Leeks, noted as {uuid.uuid4()}"]
        with history(record=mode) as seen:
            reply = post("/rerank", json={"model": "ranker", "query": "What?", "documents": documents})
        assert (reply.json(), seen.calls.failure) == (ranked(documents), None)
        assert [(spend.model, spend.calls + spend.cached) for spend in seen.spent] == [("ranker", 1)]
    assert len(model.requests) == 1
    assert "Leeks" not in recorded(history)


@pytest.mark.parametrize(
    ("route", "request_", "cause"),
    [
        ("/files", {"files": {"file": b"notes"}}, "only JSON objects"),
        ("/audio/speech", {"json": {"model": "voice"}}, "only JSON"),
        ("/rerank", {"json": {"model": "ranker"}}, "does not know"),
    ],
)
def test_a_call_that_cannot_be_served_spoils_its_question(history, model, post, route, request_, cause):
    serve(model, "/audio/speech", lambda request: Fault(body=b"\xff\xfb sound"))
    serve(model, "/rerank", lambda request: Fault.http(404))
    with history() as seen, pytest.raises(ProviderError, match=cause), seen.tap.during("search", "q1"):
        assert post(route, **request_).is_client_error
    assert len(model.requests) == (route != "/files")


def test_a_compaction_is_recorded_without_the_messages_that_it_keeps(history, model, openai):
    kept = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Plot 14."}]}
    output = [kept, {"type": "compaction", "id": "cmp_1", "encrypted_content": "opaque"}]
    usage = {"input_tokens": 30, "output_tokens": 5}
    serve(model, "/compact", lambda request: {"id": "resp_c", "output": output, "usage": usage})
    for mode in ("new", "none"):
        with history(record=mode), openai.OpenAI() as client:
            first = client.responses.create(model="m", input="Plot 14.")
            compacted = client.responses.compact(model="m", previous_response_id=first.id)
        assert compacted.output[0].content[0].text == "Plot 14."
    assert len(model.requests) == 2
    assert '"Plot 14."' not in recorded(history)


def test_counting_tokens_is_recorded_and_is_no_model_call(history, model, openai, anthropic):
    serve(model, "_tokens", lambda request: {"input_tokens": 4})
    for mode in ("new", "none"):
        with history(record=mode, max_cost=1.0) as seen:
            assert openai.OpenAI().responses.input_tokens.count(model="m", input="Hi").input_tokens == 4
            assert anthropic.Anthropic().messages.count_tokens(model="m", messages=HI).input_tokens == 4
        assert list(seen.spent) == []
    assert model.requests[1].headers["x-api-key"] == ANTHROPIC_KEY
    assert len(model.requests) == 2


def test_a_conversation_replays_and_is_recorded_anew_once_a_call_in_it_is_new(history, model, openai):
    item = {"type": "message", "id": "msg_1", "role": "user", "content": [{"type": "input_text", "text": "Plot 14."}]}
    serve(model, "/conversations", lambda request: {"id": "conv_1", "object": "conversation"})
    serve(model, "/items", lambda request: {"object": "list", "data": [item]})
    model.routes["/v1/conversations/conv_1/items"] = {"object": "list", "data": [item], "has_more": False}

    def talk(question, mode="new"):
        with history(record=mode) as seen, openai.OpenAI() as client, seen.tap.during("search", "q1"):
            name = client.conversations.create().id
            client.conversations.items.create(name, items=[{"role": "user", "content": "Plot 14."}])
            assert [each.content[0].text for each in client.conversations.items.list(name)] == ["Plot 14."]
            with pytest.raises(openai.NotFoundError):
                client.conversations.retrieve("conv_gone")
            try:
                return client.responses.create(model="m", conversation=name, input=question).output_text
            except openai.APIError:
                return None

    assert talk("Which?") == talk("Which?", "none") == "Which? (draw 1)"
    assert "Plot 14" not in recorded(history)
    # The server's copy holds the first question and its answer by now.
    with pytest.raises(ProviderError, match="recorded anew"):
        talk("Which plot?")
    assert len(model.requests) == 3
    assert talk("Which plot?") == talk("Which plot?", "none") == "Which plot? (draw 2)"


def test_a_new_call_may_follow_a_replayed_response_that_the_server_has_forgotten(history, model, openai):
    def talk(question, mode="new"):
        with history(record=mode) as seen, openai.OpenAI() as client, seen.tap.during("search", "q1"):
            first = client.responses.create(model="m", input="Plot 14.")
            return client.responses.create(model="m", input=question, previous_response_id=first.id).output_text

    talk("Which?")
    gone = Fault.http(404, "No such response.", code="previous_response_not_found")
    serve(model, "/responses", lambda request: gone if "previous_response_id" in request.body else None)
    assert talk("Which plot?") == talk("Which plot?", "none") == "Which plot? (draw 3)"
    told, replied, asked = model.requests[-1].body["input"]
    assert (told["content"], asked["content"]) == ("Plot 14.", "Which plot?")
    assert (replied["content"][0]["text"], "id" in replied) == ("Plot 14. (draw 1)", False)


def test_anthropics_tool_runner_recovers_from_a_forgotten_thread(history, model, anthropic):
    def talk(result, mode="new"):
        @anthropic.beta_tool
        def look(note: str) -> str:
            """Look it up."""
            return result

        with history(record=mode) as seen, anthropic.Anthropic() as client, seen.tap.during("search", "q1"):
            runner = client.beta.messages.tool_runner(model="m", max_tokens=9, messages=HI, tools=[look])
            return runner.until_done().content[0].text

    def reply(request):
        content = request.body["messages"][-1]["content"]
        if forgets and request.body["thread"]["type"] == "continue":
            return Fault.http(404, "Gone.", type="not_found_error", details={"error_code": "thread_not_found"})
        if "tool_result" not in str(content):
            return None
        text = [{"type": "text", "text": f"After {len(request.body['messages'])} messages."}]
        usage = {"input_tokens": 1, "output_tokens": 1}
        return {"id": "msg_end", "role": "assistant", "content": text, "stop_reason": "end_turn", "usage": usage}

    serve(model, "/messages", reply)
    forgets = False
    assert talk("Plot 14.") == "After 1 messages."
    forgets = True
    assert talk("Plot 15.") == talk("Plot 15.", "none") == "After 3 messages."


def test_a_history_is_recorded_anew_if_its_client_cannot_recover_from_a_forgotten_thread(history, model, post):
    def talk(question):
        with history() as seen, seen.tap.during("search", "q1"):
            first = post("/messages", json={"model": "m", "messages": HI, "thread": {"type": "create"}}).json()
            thread = {"type": "continue", "previous_message_id": first["id"]}
            post(
                "/messages", json={"model": "m", "messages": [{"role": "user", "content": question}], "thread": thread}
            )

    talk("Which?")
    serve(model, "/messages", lambda r: Fault.http(404) if "msg_1" in r.body["thread"].values() else None)
    with pytest.raises(ProviderError, match="recorded anew"):
        talk("Which plot?")
    talk("Which plot?")
    assert "Which plot? (draw" in recorded(history)


def test_an_errors_code_reaches_the_sdk_and_a_recovery_replays(history, model, openai):
    said = f"The context length is exceeded by: an old secret turn. {OPENAI_KEY}"
    model.script(Fault.http(400, said, code="context_length_exceeded"))
    for mode in ("new", "none"):
        with history(record=mode) as seen, openai.OpenAI() as client, seen.tap.during("search", "q1"):
            with pytest.raises(openai.BadRequestError) as refused:
                client.chat.completions.create(model="m", messages=[{**HI[0], "content": "an old secret turn"}, *HI])
            assert refused.value.code == "context_length_exceeded"
            assert OPENAI_KEY not in refused.value.response.text
            assert client.chat.completions.create(model="m", messages=HI).choices[0].message.content == "Hi (draw 1)"
    assert "secret" not in recorded(history)


def test_a_refusal_is_not_forgiven_for_the_reply_to_another_message(history, model, post):
    model.script(Fault.http(400, "Refused."))
    with history() as seen, pytest.raises(ProviderError, match="Refused"), seen.tap.during("ingest", ""):
        for text in ("First part.", "Second part."):
            post("/chat/completions", json={"model": "m", "messages": [{"role": "user", "content": text}]})


@pytest.mark.parametrize("streams", [False, True])
def test_signed_thinking_is_replayed_as_it_was_on_another_day(history, model, anthropic, streams):
    thought = f"Today is {date.today()}."
    block = {"type": "thinking", "thinking": thought, "signature": "signed"}
    head = {"id": "msg_t", "role": "assistant", "usage": {"input_tokens": 1, "output_tokens": 1}}
    deltas = [{"type": "thinking_delta", "thinking": thought}, {"type": "signature_delta", "signature": "signed"}]
    events = [
        {"type": "message_start", "message": {**head, "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": {**block, "thinking": "", "signature": ""}},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_stop"},
    ]
    model.script(stream_of(events) if streams else Fault(body={**head, "content": [block]}))
    for mode, days in (("new", 0), ("none", 40)):
        with time_machine.travel(datetime.now() + timedelta(days)), history(record=mode) as seen:
            messages, asked = anthropic.Anthropic().messages, {"model": "m", "max_tokens": 9}
            dated = [{"role": "user", "content": f"It is {date.today()}."}]
            if streams:
                with messages.stream(**asked, messages=dated) as stream:
                    first = stream.get_final_message()
            else:
                first = messages.create(**asked, messages=dated)
            assert first.content[0].thinking == thought
            messages.create(**asked, messages=[*dated, {"role": "assistant", "content": first.content}, *HI])
        assert seen.calls.failure is None


def test_a_long_stream_is_passed_on(history, model, post):
    head = {"id": "chatcmpl-1", "model": "m", "obfuscation": "x" * 250}
    chunks = [{**head, "choices": [{"index": 0, "delta": {"content": "word "}}]}] * 14_000
    stream = stream_of([*chunks, {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}])
    assert len(stream.body) > 4 << 20
    model.script(stream)
    with history():
        assert (
            post("/chat/completions", json={"model": "m", "messages": HI, "stream": True}).text.count("word") == 14_000
        )


@pytest.mark.parametrize("configured", ["in code", "by variables"])
def test_langchains_clients_for_azure_keep_working(history, model, monkeypatch, configured):
    langchain = pytest.importorskip("langchain_openai")
    with Model() as azure:
        options = {"azure_deployment": "mine", "api_version": "2024-10-21"}
        if configured == "in code":
            options |= {"azure_endpoint": azure.url.removesuffix("/v1"), "api_key": OPENAI_KEY}
        else:
            monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", azure.url.removesuffix("/v1"))
        with history():
            assert langchain.AzureOpenAIEmbeddings(**options, check_embedding_ctx_length=False).embed_query("Hi")
            assert langchain.AzureChatOpenAI(**options).invoke("Hi").content == "Hi (draw 1)"
    assert [request.headers["api-key"] for request in azure.requests] == [OPENAI_KEY] * 2


def test_a_clients_own_headers_are_passed_on_but_not_the_token(history, model, openai, anthropic):
    with history():
        headers = {"anthropic-workspace-id": "ws_1", "x-copy": os.environ["OPENAI_API_KEY"]}
        anthropic.Anthropic(default_headers=headers).messages.create(model="m", max_tokens=9, messages=HI)
        openai.OpenAI(project="proj_1").chat.completions.create(model="m", messages=HI)
    first, second = (request.headers for request in model.requests)
    assert (first["anthropic-workspace-id"], second["openai-project"]) == ("ws_1", "proj_1")
    assert "x-copy" not in first
