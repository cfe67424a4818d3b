"""The real Graphiti and FalkorDB. The language model is a stand-in, so these say nothing about extraction."""

import json
import os
import re
import subprocess
from dataclasses import replace
from datetime import datetime

import pytest

from pytest_memorybench import Memory, Query
from pytest_memorybench.core.errors import ProviderError, RunStopped, Unavailable
from pytest_memorybench.providers import graphiti
from pytest_memorybench.support.errors import UsageError
from tests.fake_openai import Fault
from tests.local_systems.processes import has_ended, wait_for


def extract(request):
    """One fact for each turn, between its speaker and its longest word."""
    asked = request.body["response_format"]["json_schema"]["name"]
    if asked not in ("ExtractedEntities", "ExtractedEdges"):
        schema = request.body["response_format"]["json_schema"]["schema"]
        lists = [name for name, field in schema["properties"].items() if field.get("type") == "array"]
        return json.dumps({name: [] for name in lists})
    message = re.findall(r"<CURRENT[ _]MESSAGE>\s*(.*?)\s*</CURRENT[ _]MESSAGE>", request.prompt, re.DOTALL)[-1]
    speaker, _, text = message.partition(":")
    words = sorted(re.findall(r"\w+", text), key=len)
    if asked == "ExtractedEntities":
        names = [speaker, *words[-1:]]
        return json.dumps({"extracted_entities": [{"name": name, "entity_type_id": 0} for name in names]})
    ends = {"source_entity_name": speaker, "target_entity_name": "".join(words[-1:])}
    return json.dumps({"edges": [{**ends, "relation_type": "SAYS", "fact": f"{speaker} says:{text}"}] * bool(words)})


@pytest.fixture
def open_graph(start, environment, models):
    models.reply = extract
    python = str(environment("graphiti") / "python")
    return lambda: start("graphiti", python=python, llm=models.spec(), embedder=models.spec("vectors"))


def test_without_an_llm_it_is_skipped_even_with_a_key(monkeypatch, models):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-a-request")
    monkeypatch.setattr(graphiti, "require_extra", lambda *_: None)
    with pytest.raises(Unavailable, match="option llm"):
        graphiti.Graphiti("mb-test", embedder=models.spec())


@pytest.mark.parametrize(
    ("llm", "kind", "message"),
    [("claude:haiku", UsageError, "openai-compat"), ("openai:gpt-4o-mini", Unavailable, "OPENAI_API_KEY")],
)
def test_an_llm_that_it_cannot_use_is_named(llm, kind, message):
    with pytest.raises(kind, match=message):
        graphiti.Graphiti.preflight(llm=llm)


@pytest.mark.system
def test_facts_carry_their_turn_and_date_and_every_call_is_charged(open_graph, models, sessions, budget):
    graph = open_graph()
    for session in sessions:
        graph.add(session)
    found = graph.search(Query("Who adopted a greyhound?", None), 30)
    assert found[0] == Memory("Ada says: I adopted a greyhound.", ("D1:1",), datetime(2023, 5, 8, 13, 56))
    # The other two share no word with the question, so Graphiti's own floor on similarity would drop them.
    assert sorted(memory.sources for memory in found) == [("D1:1",), ("D1:2",), ("D2:1",)]
    assert graph.memories()[:3] == sorted(found, key=lambda memory: memory.sources)
    assert sum(spend.calls for spend in budget.totals()) == len(models.requests)
    assert any("2023-06-01" in request.prompt for request in models.chats)
    assert len(graph.search(Query("Ada", None), 1)) == 1
    assert graph.attribute("version").startswith("graphiti-core 0.")
    for odd in ("", "?", 'the "a" (b) @c -d | e* \\', "word " * 300):
        assert len(graph.search(Query(odd, None), 30)) in (0, 3)


@pytest.mark.system
def test_a_forgotten_turn_takes_its_facts_along(open_graph, sessions):
    graph = open_graph()
    graph.add(sessions[0])
    graph.forget("D1:1")
    assert [memory.sources for memory in graph.search(Query("Who adopted a greyhound?", None), 30)] == [("D1:2",)]


@pytest.mark.system
def test_an_undated_history_gets_no_dates(open_graph, sessions):
    graph = open_graph()
    graph.add(replace(sessions[1], time=None))
    assert graph.search(Query("Porto", None), 5) == [Memory("Ada says: I moved to Porto.", ("D2:1",))]


@pytest.mark.system
@pytest.mark.parametrize(("fault", "kind"), [(Fault.quota(), RunStopped), (Fault.cut_off("{"), ProviderError)])
def test_a_failed_model_call_is_an_error_and_the_database_ends(open_graph, models, sessions, fault, kind):
    before = databases()
    graph = open_graph()
    [database] = databases() - before
    models.reply = lambda request: fault
    with pytest.raises(kind, match=r"quota|cut off"):
        graph.add(sessions[0])
    assert len(models.chats) == 1
    graph.close()
    wait_for(lambda: has_ended(database))


def databases():
    """The ids of the database processes whose grandparent is this one."""
    listed = subprocess.run(["ps", "-axwwo", "pid=,ppid=,args="], capture_output=True, check=True, encoding="utf-8")
    rows = [line.split(None, 2) for line in listed.stdout.splitlines()]
    children = {pid for pid, parent, _ in rows if parent == str(os.getpid())}
    return {pid for pid, parent, command in rows if parent in children and "redis-server" in command}
