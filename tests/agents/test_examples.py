"""The examples on their real frameworks: each is recorded, replayed with no key, and then broken in several ways."""

import importlib

import pytest

import pytest_memorybench as mb
from tests.agents.scripted import Scripted
from tests.recordings.model import ANTHROPIC_KEY, OPENAI_KEY
from tests.support import Run

PERFECT = (1, 12)


@pytest.fixture
def record(project, monkeypatch):
    """Records a provider's baseline and replays it. Gives a function that runs it again, with the model back."""
    monkeypatch.chdir(project.root)
    monkeypatch.setattr("pytest_memorybench.support.clock.sleep", lambda seconds: None)

    def run(provider, options, **settings):
        settings |= {"data": "tiny.json", "recordings": "recordings", "out": "run", "similarity": False}
        result = mb.run("locomo", provider, options=options, progress=False, **settings)
        return Run(int(result.failed), str(result), project.root / "run")

    def live(provider, options, **settings):
        with Scripted() as model, monkeypatch.context() as patch:
            patch.setenv("OPENAI_BASE_URL", model.url)
            patch.setenv("ANTHROPIC_BASE_URL", model.url.removesuffix("/v1"))
            patch.setenv("OPENAI_API_KEY", OPENAI_KEY)
            patch.setenv("ANTHROPIC_API_KEY", ANTHROPIC_KEY)
            return run(provider, options, record="new", **settings)

    def record(provider, **options):
        recorded = live(provider, options, update_snapshots=True)
        assert recorded.score("recall_in_context") == recorded.score("content_in_context") == PERFECT, recorded
        first = shown(recorded)
        replayed = run(provider, options, record="none")
        assert (replayed.code, shown(replayed)) == (0, first), replayed
        return replayed.rows, lambda **changes: live(provider, options | changes)

    return record


def shown(run):
    return [(row.get("answer"), row.get("calls"), row["retrieved"]) for row in run.rows]


def causes(run):
    assert (run.code, run.verdict) == (1, "regression"), run
    return {each["stage"] for each in run.result["lost"]}


def break_in_turn(example, again, monkeypatch, faults):
    for name, value, cause in faults:
        with monkeypatch.context() as patch:
            patch.setattr(example, name, value)
            assert causes(again()) == {cause}, value


@pytest.mark.needs("agents")
def test_the_agents_sdk(record, monkeypatch):
    example = importlib.import_module("examples.openai_agent")

    @example.function_tool
    def search_notes(query: str) -> str:
        return f"No notes match {query!r}."

    rows, again = record(example.Assistant)

    assert all(row["metrics"]["accuracy"] == 1 for row in rows)
    assert rows[0]["calls"] == [{"name": "search_notes", "arguments": {"query": "What is in box0 of room0?"}}]
    assert [hit["text"] for hit in rows[0]["retrieved"][:2]] == [
        example.INSTRUCTIONS,
        "In room0 I keep amber inside box0 these days.",
    ]
    faults = [
        ("TOOLS", [example.save_note], "never-looked-up"),
        ("TOOLS", [example.search_notes], "never-saved"),
        ("INSTRUCTIONS", example.INSTRUCTIONS.replace("Save each", "Enjoy each"), "never-saved"),
        ("TOOLS", [example.save_note, search_notes], "not-found"),
    ]
    break_in_turn(example, again, monkeypatch, faults)


@pytest.mark.needs("anthropic")
def test_anthropics_memory_tool(record, monkeypatch):
    example = importlib.import_module("examples.anthropic_agent")

    rows, again = record(example.Assistant)

    assert all(row["metrics"]["accuracy"] == 1 for row in rows)
    assert [call["arguments"]["command"] for call in rows[0]["calls"]] == ["view"] * 4
    assert any("box0 these days.\nIn room0 I keep basil" in hit["text"] for hit in rows[0]["retrieved"])
    faults = [
        ("TOOLS", [], "never-saved"),
        ("INSTRUCTIONS", example.INSTRUCTIONS.replace("Save each", "Enjoy each"), "never-saved"),
        ("INSTRUCTIONS", example.INSTRUCTIONS.replace("Search your", "Ignore your"), "never-looked-up"),
    ]
    break_in_turn(example, again, monkeypatch, faults)


@pytest.mark.needs("langchain", "langchain_openai")
def test_langchains_summaries(record):
    example = importlib.import_module("examples.langchain_summary")

    _, again = record(example.History, limit=6, keep=2)

    short = again(words=16)
    # The summary has room for one turn and a part of another, and the last two stay: 0 and 10 are asked about.
    assert (causes(short), short.score("recall_in_context")[0]) == ({"left-out"}, pytest.approx(2 / 6))
