"""The built-in providers that call a model, recorded on the smoke dataset and replayed under a later clock."""

import json
import os
import re
import time
from pathlib import Path

import pytest
import time_machine

import pytest_memorybench as mb
from tests.fake_openai import Fault
from tests.local_systems import test_graphiti
from tests.recordings.model import Model
from tests.recordings.test_runs import digests, found

GRAPHITI = Path(__file__).parents[2] / ".venv-graphiti"


@pytest.fixture
def replays(system, model, monkeypatch):
    """Records a provider whose options name a server of their own, and replays it once that server has gone."""

    def check(provider, reply, options=(), **settings):
        def run(mode):
            chosen = {"llm": named.spec("writer"), "embedder": named.spec("vectors"), **dict(options)}
            chosen = {name: value for name, value in chosen.items() if value is not None}
            return mb.run("smoke", provider, options=chosen, recordings="r", record=mode, progress=False, **settings)

        monkeypatch.delenv("OPENAI_API_KEY")
        with Model() as named:
            named.reply = reply
            recorded = run("new")
        assert not recorded.failed, str(recorded)
        # This moves the clock of a provider in another interpreter.
        later = time.time() + 400 * 86400
        system.write("later/sitecustomize.py", f"import time_machine\ntime_machine.travel({later}).start()")
        monkeypatch.setenv("PYTHONPATH", str(system.root / "later"), prepend=os.pathsep)
        with time_machine.travel(later):
            replayed = run("none")
        assert not replayed.failed, str(replayed)
        assert f"Recordings: {len(named.requests):,} calls replayed, 0 paid." in str(replayed)
        assert digests(replayed) == digests(recorded) and model.requests == []
        assert any(found(recorded).values())
        return found(recorded), found(replayed), named

    return check


@pytest.mark.needs("mem0")
def test_mem0_whose_facts_hold_the_date_of_the_run(replays):
    def extract(request):
        today = re.search(r"## Current Date\s+(\S+)", request.prompt)[1]
        said = request.prompt.partition("## New Messages\n")[2].partition("\n")[0]
        return json.dumps({"memory": [{"text": f"{said} (noted {today})"}]})

    options = {"infer": True, "turns_per_add": 4}
    recorded, replayed, _ = replays("mem0", extract, options, histories=1)
    then, now = (time.strftime("%Y-%m-%d", time.localtime(time.time() + days * 86400)) for days in (0, 400))
    assert now in str(replayed) and str(replayed).replace(now, then) == str(recorded)


@pytest.mark.needs("langgraph", "langmem")
def test_langmem_which_updates_its_memories_by_their_uuids(replays):
    def manage(request):
        known = re.findall(r"<instance id=([0-9a-f]{32})", request.system + request.prompt)
        text = re.findall(r"\w+: [^\n]+", request.prompt)[-1]
        calls = [("Memory", {"content": text})]
        if known:
            patch = {"op": "replace", "path": "/content", "value": f"Revised after {text}"}
            calls.append(("PatchDoc", {"json_doc_id": known[0], "planned_edits": "Revise.", "patches": [patch]}))
        tool_calls = [
            {"id": f"call_{n}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for n, (name, arguments) in enumerate(calls)
        ]
        message = {"role": "assistant", "content": None, "tool_calls": tool_calls}
        return Fault(body={"choices": [{"message": message, "finish_reason": "tool_calls"}]})

    recorded, replayed, _ = replays("langgraph", manage)
    assert replayed == recorded and "Revised after" in str(recorded)


@pytest.mark.system
def test_graphiti_in_its_own_interpreter(replays):
    assert GRAPHITI.is_dir(), "Run `make setup-systems` first."
    recorded, replayed, _ = replays("graphiti", test_graphiti.extract, {"python": str(GRAPHITI)})
    assert replayed == recorded


def test_a_method_pays_once_and_goes_past_its_cache(replays):
    recorded, replayed, named = replays("facts", lambda request: "[]", histories=1)
    assert replayed == recorded and named.chats


def test_a_built_in_providers_texts_are_fitted_to_the_server(system, model):
    embed_all = model.embed_all
    model.embed_all = lambda request: Fault.http(400, "Too many.") if len(request.texts) > 8 else embed_all(request)
    for mode in ("new", "none"):
        run = mb.run("smoke", "dense", options={"embedder": "openai:v"}, recordings="r", record=mode, histories=1)
        assert not run.failed, run
