"""The makers' SDKs and LangChain, through the gateway. Each is recorded, and replayed with other UUIDs and no key."""

import asyncio
import json
import uuid

import pytest

from tests.fake_openai import word_vector
from tests.recordings.model import ANTHROPIC_KEY, OPENAI_KEY, READ, WRITTEN

SCHEMA = {"type": "object", "properties": {"note": {"type": "string"}}, "required": ["note"]}
TOOL = {"name": "remember", "description": "Confidential tool text.", "parameters": SCHEMA}
SYSTEM = "Confidential instructions."


def chat(text, tools, stream):
    import openai

    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": text}]
    request = {
        "model": "m",
        "messages": messages,
        **({"tools": [{"type": "function", "function": TOOL}]} if tools else {}),
    }
    completions = openai.OpenAI().chat.completions
    if stream:
        with completions.stream(**request) as events:
            reply = events.get_final_completion()
    else:
        reply = completions.create(**request)
    assert (reply.usage is None) == stream
    message = reply.choices[0].message
    return json.loads(message.tool_calls[0].function.arguments)["note"] if tools else message.content


def responses(text, tools, stream):
    import openai

    request = {"model": "m", "instructions": SYSTEM, "input": text, "tools": [{"type": "function", **TOOL}] * tools}
    api = openai.OpenAI().responses
    if stream:
        with api.stream(**request) as events:
            said = "".join(event.delta for event in events if event.type.endswith(".delta"))
            reply = events.get_final_response()
    else:
        reply = api.create(**request)
    whole = reply.output[0].arguments if tools else reply.output_text
    assert reply.instructions == SYSTEM and (not stream or said == whole)
    return json.loads(whole)["note"] if tools else whole


def messages(text, tools, stream):
    import anthropic

    request = {"model": "m", "max_tokens": 99, "system": SYSTEM, "messages": [{"role": "user", "content": text}]}
    request |= {"tools": [{"name": "remember", "input_schema": SCHEMA}]} if tools else {}
    api = anthropic.Anthropic().messages
    if stream:
        with api.stream(**request) as events:
            reply = events.get_final_message()
    else:
        reply = api.create(**request)
    return reply.content[0].input["note"] if tools else reply.content[0].text


def through_langchain(make):
    def call(text, tools, stream):
        model = make().bind_tools([TOOL]) if tools else make()
        first, *rest = model.stream(text) if stream else [model.invoke(text)]
        reply = sum(rest, first)
        return reply.tool_calls[0]["args"]["note"] if tools else reply.text

    return call


def chat_openai(**options):
    from langchain_openai import ChatOpenAI

    return ChatOpenAI(model="m", **options)


def chat_anthropic():
    from langchain_anthropic import ChatAnthropic

    return ChatAnthropic(model="m")


def needing(module, call, name):
    return pytest.param(call, id=name, marks=pytest.mark.needs(module))


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "stream"])
@pytest.mark.parametrize("tools", [False, True], ids=["text", "tool"])
@pytest.mark.parametrize(
    "call",
    [
        chat,
        responses,
        needing("anthropic", messages, "messages"),
        needing("langchain_openai", through_langchain(chat_openai), "langchain-chat"),
        needing("langchain_openai", through_langchain(lambda: chat_openai(use_responses_api=True)), "langchain-resp"),
        needing("langchain_anthropic", through_langchain(chat_anthropic), "langchain-messages"),
    ],
)
def test_a_reply_is_recorded_priced_and_replayed(history, model, monkeypatch, call, tools, stream):
    first, second = uuid.uuid4(), uuid.uuid4()
    with history() as recorded:
        assert call(f"Żółw {first}", tools, stream) == f"Żółw {first} (draw 1)"
    (request,) = model.requests
    assert bool(request.body.get("stream")) == stream
    sent = (request.headers.get("x-api-key"), request.headers.get("authorization"))
    assert sent == ((ANTHROPIC_KEY, None) if "messages" in request.path else (None, f"Bearer {OPENAI_KEY}"))
    assert [(s.model, s.calls, s.input_tokens, s.output_tokens) for s in recorded.spent] == [("m", 1, READ, WRITTEN)]
    assert not any(word in history.file.read_text("utf-8") for word in ("Confidential", "sk-", str(first)))

    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    with history(record="none") as replayed:
        assert call(f"Żółw {second}", tools, stream) == f"Żółw {second} (draw 1)"
    assert len(model.requests) == 1
    assert [(spend.calls, spend.cached, spend.cost) for spend in replayed.spent] == [(0, 1, 0)]
    assert replayed.calls.digest == recorded.calls.digest != ""


def test_embeddings_and_many_calls_at_once(history, model):
    import openai

    async def embed():
        async with openai.AsyncOpenAI() as client:
            calls = (client.embeddings.create(model="e", input=[f"word{n}", "tea"]) for n in range(20))
            return [reply.data[0].embedding for reply in await asyncio.gather(*calls)]

    model.delay = 0.02
    for mode in ("new", "none"):
        with history(record=mode, concurrency=3):
            assert asyncio.run(embed()) == [word_vector(f"word{n}") for n in range(20)]
    assert (len(model.requests), model.peak_concurrency) == (20, 3)


def test_a_response_may_echo_an_earlier_request_of_its_thread(history, model):
    import openai

    model.reply = lambda request: model.requests[0].body["input"]
    for mode in ("new", "none"):
        mark = str(uuid.uuid4())
        with history(record=mode):
            api = openai.OpenAI().responses
            first = api.create(model="m", input=mark)
            assert api.create(model="m", input="Again?", previous_response_id=first.id).output_text == mark
    assert len(model.requests) == 2


def test_a_client_that_exists_already_is_pointed_at_the_gateway_and_back(history, model):
    import openai

    before, elsewhere = openai.OpenAI(), openai.OpenAI(base_url=f"{model.url}/other")
    request = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
    with history() as recorded:
        during = openai.OpenAI()
        for client in (before, elsewhere):
            client.chat.completions.create(**request)
    assert recorded.calls.paid == 1
    assert (str(before.base_url), before.api_key) == (f"{model.url}/", OPENAI_KEY)
    kept = history.file.read_bytes()
    assert during.chat.completions.create(**request).choices[0].message.content == "Hi (draw 3)"
    assert history.file.read_bytes() == kept
    with history(record="none"):
        assert during.chat.completions.create(**request).choices[0].message.content == "Hi (draw 1)"
