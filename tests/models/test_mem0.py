"""The real mem0 package. Its chat model is a loopback server, and so is its embedder unless a test says otherwise."""

import importlib.util
import json
import os
import subprocess
import sys
import types

import numpy as np
import pytest

from pytest_memorybench import Memory, Session, Turn
from pytest_memorybench.config.model_table import ModelTerms
from pytest_memorybench.core.errors import ModelError, ProviderError, RunStopped, Unavailable
from pytest_memorybench.models import runtime
from pytest_memorybench.models.budget import Budget
from pytest_memorybench.providers.mem0 import Mem0, assembly
from pytest_memorybench.providers.mem0.supervision import package
from pytest_memorybench.support.errors import UsageError
from tests.fake_openai import Fault
from tests.models.history import JUNE, MAY, SESSIONS, ask, filled

needs_mem0 = pytest.mark.needs("mem0")


def facts(*texts):
    return json.dumps({"memory": [{"text": text} for text in texts]})


@pytest.fixture
def make(server, run):
    made = []

    def make(**options):
        llm = {"llm": server.spec("chat")} if options.get("infer") else {}
        made.append(Mem0.using(run.runtime)("mb-1", embedder=server.spec("vectors"), **llm, **options))
        return made[-1]

    yield make
    for provider in made:
        provider.close()


@pytest.mark.parametrize("options", [{"infer": True}, {"infer": True, "llm": "claude:x"}, {"llm": "openai:x"}])
def test_a_model_is_needed_for_inference_and_only_then(options):
    with pytest.raises(UsageError, match="infer=true"):
        Mem0.preflight(**options)


@needs_mem0
@pytest.mark.parametrize("cap", [None, 7])
def test_the_list_is_whole_past_its_default_limit_and_a_stores_own(make, server, monkeypatch, cap):
    boxes = Session("s", MAY, tuple(Turn(f"t{n}", "Ana", "user", f"Box {n}") for n in range(25)))
    provider = filled(make(), [boxes])
    provider.forget("t0")
    if cap:
        store = provider._memory.vector_store
        whole = store.list
        monkeypatch.setattr(store, "list", lambda filters, top_k: whole(filters, min(top_k, cap)))
    calls = len(server.requests)
    assert provider.memories() == [Memory(f"Ana: Box {n}", (f"t{n}",), MAY) for n in range(1, 25)]
    assert len(server.requests) == calls
    # As for an instance that opens a kept namespace.
    provider._written.clear()
    assert cap or set(provider.memories()) == set(ask(provider, "Ana: Box", 30))


@needs_mem0
def test_a_forgotten_turn_is_gone_and_the_others_stay(make):
    provider = filled(make())
    before = {memory.sources for memory in ask(provider, "puppy")}
    provider.forget("a")
    assert ("a",) in before - {memory.sources for memory in ask(provider, "puppy")}
    assert ask(provider, "violin")[0].sources == ("c",)


@needs_mem0
def test_ids_and_dates_survive_and_nothing_is_cached(make, server):
    provider = filled(make())
    assert [ask(provider, text)[0] for text in ("puppy", "violin", "Lisbon", "Lisbon")] == [
        Memory("Ana: I adopted a puppy", ("a",), MAY),
        Memory("Ben: My violin broke", ("c",), JUNE),
        *[Memory("Ana: We flew to Lisbon", ("e",), None)] * 2,
    ]
    assert [request.texts for request in server.requests[-2:]] == [["Lisbon"]] * 2
    assert server.chats == []
    assert ask(provider, " ") == []
    assert ask(make(), "puppy") == []


@needs_mem0
def test_k_results_come_back_and_ties_fall_the_same_way_each_time(make):
    session = Session("s", None, tuple(Turn(f"t{n}", "Ben", "user", "Thanks \ud83d") for n in range(40)))
    first, second = (ask(filled(make(threshold=0), [session]), "violin", k=30) for _ in range(2))
    assert len(first) == 30
    assert first == second


@needs_mem0
def test_facts_keep_their_turn_and_are_charged_to_the_run(make, server, budget, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", "would-redirect-mem0")
    monkeypatch.setenv("OPENROUTER_API_BASE", f"{server.url}/redirected")
    replies = iter([Fault.rate_limit(), f"```json\n{facts('Has a puppy', 'Likes dogs')}\n```", "Sorry?", facts()])
    server.reply = lambda request: next(replies)
    provider = filled(make(infer=True, threshold=0), SESSIONS[:1])
    assert ask(provider, "puppy", k=5) == [Memory("Has a puppy", ("a",), MAY), Memory("Likes dogs", ("a",), MAY)]
    assert "Ana: I adopted a puppy" in server.chats[0].prompt
    assert "2023-05-08" in server.chats[0].prompt
    assert server.chats[0].body["response_format"] == {"type": "json_object"}
    assert "redirect" not in str([(request.path, request.headers) for request in server.requests])
    assert {spend.model: spend.calls for spend in budget.totals()}["chat"] == 3
    assert (provider.details["llm"], provider.deterministic) == ("chat", False)


@needs_mem0
@pytest.mark.parametrize("reply", ["Sorry?", Fault.empty(), '{"facts": ["A"]}', '{"memory": ["A"]}', "[]"])
def test_a_reply_that_mem0_would_take_for_no_facts_is_an_error(make, server, reply):
    server.reply = lambda request: reply
    with pytest.raises(ProviderError, match="no usable reply"):
        make(infer=True).add(SESSIONS[0])
    assert len({request.prompt for request in server.chats}) == 3


@needs_mem0
def test_a_reply_that_is_cut_off_is_an_error(make, server):
    server.reply = lambda request: Fault.cut_off(facts("A"))
    with pytest.raises(ModelError, match="cut off"):
        make(infer=True).add(SESSIONS[0])


@needs_mem0
def test_it_runs_on_a_server_that_refuses_top_p_and_json_mode(make, server, run):
    def picky(request):
        if "top_p" in request.body:
            return Fault.http(400, "Unsupported parameter: 'top_p' is not supported with this model.", param="top_p")
        if "response_format" in request.body:
            return Fault(400, {"error": "'response_format.type' must be 'json_schema' or 'text'"})
        return f"<think>{facts('Has a cat')}</think>{facts('Has a puppy')}"

    server.reply = picky
    assert ask(filled(make(infer=True), SESSIONS[:1]), "puppy")[0].text == "Has a puppy"
    assert run.runtime.warnings == ["Requests to chat were adapted: no JSON mode, no top_p."]


@needs_mem0
def test_a_failure_to_embed_the_facts_is_an_error(make, server):
    provider = make(infer=True)
    server.script(None, facts("Has a puppy"), Fault.http(400, "Cannot embed."))
    with pytest.raises(ModelError, match="Cannot embed"):
        provider.add(SESSIONS[0])


@needs_mem0
def test_a_failure_that_mem0_only_logs_is_an_error(make, server, monkeypatch):
    provider = make(infer=True)
    server.reply = lambda request: facts("Has a puppy")
    monkeypatch.setattr("mem0.memory.main.extract_entities_batch", lambda texts: 1 / 0)
    with pytest.raises(ProviderError, match="division by zero"):
        provider.add(SESSIONS[0])


@needs_mem0
def test_a_spent_quota_and_the_call_limit_stop_ingest(make, server, run):
    provider = make(infer=True)
    server.reply = lambda request: Fault.quota()
    with pytest.raises(RunStopped, match="quota"):
        provider.add(SESSIONS[0])
    run(Budget(max_calls=2))
    with pytest.raises(RunStopped, match="max-calls"):
        make(infer=True).add(SESSIONS[0])
    assert len(server.chats) == 1


@needs_mem0
@pytest.mark.needs("onnxruntime", "tokenizers")
def test_an_estimate_prices_every_turn(server, run):
    budget = run(estimate=True)
    with pytest.raises(runtime.Estimated):
        filled(Mem0.using(run.runtime)("mb-1", infer=True, llm=server.spec()))
    assert budget.totals()[0].calls == 5
    assert server.requests == []


@needs_mem0
def test_an_estimate_with_a_servers_embedder_prices_the_calls_that_the_ingest_makes(make, server, run):
    made = run()
    filled(make())
    server.reset()
    priced = run(estimate=True, terms={"vectors": ModelTerms(input_price=1e6)})
    filled(make())
    assert priced.totals()[0].calls == made.totals()[0].calls == 6
    assert priced.totals()[0].cost == pytest.approx(made.totals()[0].input_tokens, rel=0.5)
    assert server.requests == []


class Keywords:
    """Stands in for fastembed's encoder. To it, a fiddle is a violin."""

    def __init__(self, model_name):
        pass

    def embed(self, texts):
        for text in texts:
            if "crash" in text:
                raise RuntimeError("no encoding")
            word = 1 if "violin" in text or "fiddle" in text else 2
            yield types.SimpleNamespace(indices=np.array([word]), values=np.array([5.0]))


@needs_mem0
def test_the_option_decides_the_ranking_whatever_is_installed(make, monkeypatch):
    package()
    fastembed = importlib.util.module_from_spec(importlib.util.spec_from_loader("fastembed", None))
    fastembed.SparseTextEmbedding = Keywords
    monkeypatch.setitem(sys.modules, "fastembed", fastembed)
    monkeypatch.setattr(assembly, "keyword_model", assembly.keyword_model.__wrapped__)
    for pipeline in ("_nlp_full", "_nlp_lemma"):
        monkeypatch.setattr(f"mem0.utils.spacy_models.{pipeline}", lambda text: pytest.fail("spaCy was used"))
    dense, keywords = (filled(make(ranking=name, threshold=0)) for name in ("dense", "dense+bm25"))
    assert [ask(provider, "Lisbon fiddle")[0].sources for provider in (dense, keywords)] == [("e",), ("c",)]
    assert [provider.details["ranking"] for provider in (dense, keywords)] == ["dense", "dense+bm25"]
    with pytest.raises(ProviderError, match="no encoding"):
        ask(keywords, "crash")


@needs_mem0
def test_a_ranking_that_is_not_installed_is_unavailable(server, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: name == "mem0" or None)
    with pytest.raises(Unavailable, match="pip install fastembed"):
        Mem0.preflight(embedder=server.spec(), ranking="dense+bm25")


@needs_mem0
@pytest.mark.needs("onnxruntime", "tokenizers")
def test_it_needs_no_key_and_leaves_no_file_while_another_process_uses_mem0(tmp_path):
    from huggingface_hub.constants import HF_HOME

    here = filled(Mem0("mb-1"))
    script = (
        "from pytest_memorybench.providers.mem0 import Mem0; from tests.models.history import *;"
        "print(len(ask(filled(Mem0('mb-1', threshold=0), SESSIONS[1:]), 'Ana and Ben', 9)));"
        "from mem0.memory import telemetry; print(telemetry.client_telemetry.posthog)"
    )
    homes = dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP"), str(tmp_path))
    environment = {**os.environ, **homes, "HF_HOME": HF_HOME, "PYTHONPATH": os.pathsep.join(sys.path)}
    environment = {name: value for name, value in environment.items() if "TELEMETRY" not in name}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, cwd=tmp_path)
    assert output.split() == [b"3", b"None"]
    assert list(tmp_path.iterdir()) == []
    assert ask(here, "Who has a dog?")[0].sources == ("a",)
    assert here.deterministic
    assert here.version.startswith("mem0ai 2.")
    here.close()


@needs_mem0
def test_a_forgotten_turn_is_in_no_later_prompt(make, server):
    server.reply = lambda request: facts()
    provider = filled(make(infer=True), SESSIONS[:1])
    provider.forget("a")
    provider.add(SESSIONS[1])
    forgotten, kept = (turn.text for turn in SESSIONS[0].turns)
    assert (forgotten in server.chats[-1].prompt, kept in server.chats[-1].prompt) == (False, True)


def imitate(kind, store, monkeypatch):
    """Make a store answer as mem0's code for Weaviate or Redis does."""

    def trimmed(found):
        if isinstance(found, (list, tuple)):
            return [trimmed(each) for each in found]
        if kind == "weaviate" and hasattr(found, "payload"):
            found.payload = {key: found.payload[key] for key in ("data", "hash", "created_at", "user_id")}
        return found

    def changed(method):
        def call(*arguments, **keywords):
            if filters := keywords.get("filters"):
                assert kind == "weaviate" or set(filters) == {"user_id"}, "Unknown field"
                keywords["filters"] = {"user_id": filters["user_id"]}
            return trimmed(method(*arguments, **keywords))

        return call

    for name in ("list", "search", "get"):
        monkeypatch.setattr(store, name, changed(getattr(store, name)))


@needs_mem0
@pytest.mark.parametrize("kind", ["weaviate", "redis"])
def test_only_that_turn_is_forgotten_on_a_store_that_cannot_filter_by_turn(make, monkeypatch, kind):
    provider = filled(make())
    imitate(kind, provider._memory.vector_store, monkeypatch)
    provider.forget("a")
    assert [memory.sources for memory in provider.memories()] == [("b",), ("c",), ("d",), ("e",)]
    assert ask(provider, "violin")[0] == Memory("Ben: My violin broke", ("c",), JUNE)
    # As for an instance that opens a kept namespace.
    provider._written.clear()
    if kind == "weaviate":
        with pytest.raises(ProviderError, match="Nothing was deleted"):
            provider.forget("c")
    else:
        provider.forget("c")
    assert len(provider.memories()) == (4 if kind == "weaviate" else 3)
