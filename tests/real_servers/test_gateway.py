"""The gateway in front of a real Ollama, which speaks all four of its endpoints."""

import pytest

from tests.real_servers.servers import EMBEDDER
from tests.recordings.conftest import history  # noqa: F401


def calls(model):
    import anthropic
    import openai

    client, messages = openai.OpenAI(), anthropic.Anthropic().messages
    said = [{"role": "user", "content": "Name an animal."}]
    asked = {"model": model, "messages": said, "max_tokens": 12}
    chat, responses = client.chat.completions, {"model": model, "input": said, "max_output_tokens": 12}
    texts = [
        chat.create(**asked).choices[0].message.content,
        "".join(chunk.choices[0].delta.content or "" for chunk in chat.create(**asked, stream=True)),
        client.responses.create(**responses).output_text,
        "".join(e.delta for e in client.responses.create(**responses, stream=True) if e.type.endswith("text.delta")),
        messages.create(**asked).content[0].text,
    ]
    with messages.stream(**asked) as stream:
        texts.append(stream.get_final_text())
    return texts, client.embeddings.create(model=EMBEDDER, input=["A dog."]).data[0].embedding


@pytest.mark.needs("anthropic")
def test_ollama_is_recorded_and_replayed(ollama, history, monkeypatch):  # noqa: F811
    monkeypatch.setenv("OPENAI_BASE_URL", ollama.url)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", ollama.url.removesuffix("/v1"))
    with history() as recorded:
        texts, vector = calls(ollama.model)
    assert all(texts) and len(vector) == 384
    assert [(spend.calls, bool(spend.input_tokens)) for spend in recorded.spent] == [(1, True), (6, True)]
    with history(record="none") as replayed:
        assert calls(ollama.model) == (texts, vector)
    assert (replayed.calls.replayed, replayed.calls.paid) == (7, 0)
