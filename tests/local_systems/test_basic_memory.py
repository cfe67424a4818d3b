import contextlib
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import urllib.error
import urllib.request
from dataclasses import replace
from datetime import datetime
from types import SimpleNamespace

import pytest

from pytest_memorybench import Memory, Query, Session, Turn
from pytest_memorybench.core.errors import ProviderError, Unavailable
from pytest_memorybench.models.embedding import embedder
from pytest_memorybench.models.runtime import Runtime
from pytest_memorybench.providers.basic_memory import BasicMemory
from pytest_memorybench.providers.basic_memory.notes import Notes
from pytest_memorybench.providers.embedding_server import EmbeddingServer
from pytest_memorybench.support.errors import UsageError
from tests.fake_openai import Fault

GREYHOUND = Memory("Ada: I adopted a greyhound.", ("D1:1",), datetime(2023, 5, 8, 13, 56))


def said(*texts):
    return Session("D9", None, tuple(Turn(f"D9:{n}", "Ada", "user", text) for n, text in enumerate(texts, 1)))


@pytest.fixture
def open_notes(start, environment):
    return lambda **options: start("basic-memory", command=str(environment("basic-memory") / "basic-memory"), **options)


def test_a_failure_that_comes_as_advice_is_an_error(sessions):
    notes = Notes("basic-memory", lambda tool, arguments: "# Search Failed\nTry again.", "p", "text")
    notes.of(sessions[0])
    with pytest.raises(ProviderError, match="Search Failed"):
        notes.search("greyhound", 5)


def test_a_list_that_falls_short_of_the_servers_count_is_an_error(sessions):
    reply = {"results": [{"title": "zq0000000", "content": "Ada: Hi."}], "has_more": False, "total": 2}
    notes = Notes("basic-memory", lambda tool, arguments: reply, "p", "text")
    notes.of(sessions[0])
    with pytest.raises(ProviderError, match="only 1 of 2 notes"):
        notes.memories()


def test_pages_are_read_until_there_are_k_distinct_notes(sessions):
    def search_notes(tool, arguments):
        hits = [[0, 0], [0, 1], [2, 2]][arguments["page"] - 1]
        results = [{"file_path": f"turns/{made[n].title}.md", "content": made[n].text} for n in hits]
        return {"results": results, "has_more": True}

    notes = Notes("basic-memory", search_notes, "p", "text")
    made = notes.of(sessions[0]) + notes.of(sessions[1])
    assert [memory.sources for memory in notes.search("anything", 2)] == [("D1:1",), ("D1:2",)]


@pytest.mark.parametrize("text", ["word " * 3000, "語" * 9000], ids=["words", "no spaces"])
def test_a_turn_that_a_search_would_cut_is_split_without_loss(text):
    made = Notes("basic-memory", None, "p", "text").of(said(text))
    assert max(len(note.text) for note in made) <= 4000
    assert "".join(note.text.removeprefix("Ada: ") for note in made) == text
    assert {note.turn_id for note in made} == {"D9:1"}


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({}, Unavailable, r"pip install 'pytest-memorybench\[basic-memory\]'"),
        ({"command": "nowhere/basic-memory"}, UsageError, "no such program"),
        ({"checkout": "."}, UsageError, "no src/basic_memory"),
        ({"search_type": "hybird"}, UsageError, "must be 'text' or 'vector' or 'hybrid'"),
        ({"search_type": "text", "embedder": "some/model"}, UsageError, "uses no embedder"),
    ],
)
def test_what_it_lacks_is_named(monkeypatch, tmp_path, options, kind, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sysconfig, "get_path", lambda name: str(tmp_path))
    with pytest.raises(kind, match=message):
        BasicMemory.preflight(**options)


@pytest.mark.needs("mcp")
def test_a_release_that_does_not_index_the_folder_is_named_with_the_one_to_install(monkeypatch, sessions):
    replies = {"basic_memory_diagnostics": "basic-memory: 0.20.0", "search_notes": {"results": [], "total": 0}}
    server = SimpleNamespace(call=lambda tool, arguments: replies.get(tool), close=lambda: None)
    monkeypatch.setattr("pytest_memorybench.providers.basic_memory.McpClient", lambda name, program: server)
    with contextlib.closing(BasicMemory("mb-old", command=sys.executable)) as notes:
        notes.add(sessions[0])
        with pytest.raises(ProviderError, match=r"0\.20\.0 .* indexed 0 of .*pip install basic-memory==0\.24\.1"):
            notes.ready()


def test_the_relayed_embedder_serves_no_one_without_its_key(models):
    server = EmbeddingServer(embedder(models.spec(), Runtime(), cache=False))
    request = urllib.request.Request(f"{server.url}/embeddings", b"", {"Authorization": "Bearer guess"})
    with pytest.raises(urllib.error.HTTPError, match="401") as refused:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
    refused.value.close()
    server.close()
    assert server.embedded == 0


@pytest.mark.system
def test_the_default_searches_text_and_leaves_nothing_behind(open_notes, sessions, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    notes = open_notes()
    marked_up = "Gecko notes\n---\ntitle: other\n---\n- [idea] gecko #tag\n- likes [[Gecko]] <b>\x00 \ud83d"
    for session in [*sessions, said(marked_up, "")]:
        notes.add(session)
    notes.ready()
    assert notes.search(Query("Who adopted a greyhound?", None), 30) == [GREYHOUND]
    assert (notes.memories()[0], len(notes.memories())) == (GREYHOUND, 5)
    [gecko] = notes.search(Query("gecko", None), 30)
    assert (gecko.sources, gecko.text[:32]) == (("D9:1",), f"Ada: {marked_up}"[:32])
    for odd in ("", "?", 'what "is', "it's (Ada) AND", "a/b: c* -d", "NOT"):
        assert isinstance(notes.search(Query(odd, None), 30), list)
    assert notes.internal("details") == {"search_type": "text"}
    assert notes.attribute("version").startswith("basic-memory 0.")
    notes.forget("D1:1")
    notes.add(replace(sessions[0], turns=(Turn("D3:1", "Ada", "user", "A greyhound won the race."),)))
    assert [memory.sources for memory in notes.search(Query("greyhound", None), 30)] == [("D3:1",)]
    notes.close()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.system
def test_hybrid_search_has_every_vector_and_no_threshold(open_notes, models, sessions):
    notes = open_notes(embedder=models.spec())
    for session in sessions:
        notes.add(session)
    notes.ready()
    embedded = " ".join(text for request in models.requests for text in request.texts)
    assert all(turn.text in embedded for session in sessions for turn in session.turns)
    found = notes.search(Query("Who adopted a greyhound?", None), 30)
    assert (found[0], len(found)) == (GREYHOUND, 3)
    assert notes.internal("details") == {"search_type": "hybrid", "embedder": "fake"}


@pytest.mark.system
def test_a_note_that_was_not_embedded_is_an_error(open_notes, models, sessions):
    notes = open_notes(embedder=models.spec())
    # A refused batch is tried again in parts, so those must be refused too.
    models.script(*[Fault.http(400, "Too long.")] * 20)
    notes.add(sessions[0])
    with pytest.raises(ProviderError, match="Too long"):
        notes.ready()


@pytest.mark.system
def test_a_checkout_is_what_runs_and_its_commit_is_recorded(open_notes, environment, tmp_path):
    [installed] = environment("basic-memory").parent.glob("**/site-packages/basic_memory")
    package = shutil.copytree(installed, tmp_path / "src" / "basic_memory")
    (package / "__init__.py").write_text('__version__ = "9.9.9"\n__api_version__ = "v2"\n', encoding="utf-8")
    git = ["git", "-C", str(tmp_path), "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-q"], ["add", "src/basic_memory/__init__.py"], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *command], check=True)
    commit = subprocess.run([*git, "rev-parse", "HEAD"], check=True, capture_output=True, encoding="utf-8").stdout
    version = open_notes(checkout=str(tmp_path)).attribute("version")
    assert version == f"basic-memory 9.9.9 at {commit[:12]} (text search)"
