"""For an agent the gateway listens, with or without recordings."""

import contextlib
import os
import shutil
import socket
import sys
from pathlib import Path

import openai
import pytest

import pytest_memorybench as mb
from pytest_memorybench.cli.main import main
from pytest_memorybench.core.errors import ModelError
from pytest_memorybench.hosting.sources import defines_an_agent
from pytest_memorybench.models.runtime import Runtime
from pytest_memorybench.recordings import wire
from pytest_memorybench.recordings.upstream import Upstream
from tests.fake_openai import Fault
from tests.recordings import agents
from tests.recordings.model import OPENAI_KEY
from tests.support import Run


@pytest.fixture
def run(system):
    shutil.copy(agents.__file__, system.root)

    def run(provider="agents.py:Agent", options=None, **settings):
        settings = {"data": "tiny.json", "out": "run", "similarity": False, **settings}
        result = mb.run("locomo", provider, options=options, progress=False, **settings)
        return Run(int(result.failed), str(result), system.root / "run")

    return run


def variables():
    return {name: value for name, value in os.environ.items() if name.startswith(("OPENAI", "ANTHROPIC", "MEMORY"))}


def record_of(run):
    return run.read("manifest.json")["results"][0]


@pytest.mark.parametrize(
    ("provider", "options"),
    [
        ("agents.py:Agent", {"reads": "import"}),
        ("agents.py:Agent", {"reads": "init"}),
        ("agents.py:Agent", {"reads": "call"}),
        ("agents.py:make", {"reads": "import"}),
        (lambda namespace: agents.Agent(namespace), {}),
        ("agents.py:make", {"reads": "import", "python": sys.executable}),
    ],
)
def test_its_calls_are_seen_and_counted_and_nothing_is_kept(run, model, provider, options):
    before = variables()
    done = run(provider, options)
    assert done.score("recall_in_context") == (1, 12)
    assert sum(spend["calls"] for spend in record_of(done)["spending"]) == len(model.requests) > 12
    assert {request.headers["authorization"] for request in model.requests} == {f"Bearer {OPENAI_KEY}"}
    assert variables() == before
    assert "Recordings" not in done.output
    assert [path for path in Path().rglob("*.jsonl") if path.parent.name != "run"] == []


def test_a_client_that_exists_already_is_redirected_and_given_back(run, model):
    client = pytest.importorskip("openai").OpenAI(api_key="a-key-in-the-code")

    class Agent(agents.Agent):
        def chat(self, thread, message):
            self.notes += message.text.splitlines()
            messages = [{"role": "user", "content": note} for note in self.notes]
            return client.chat.completions.create(model="small", messages=messages).choices[0].message.content

    assert run(Agent).score("recall_in_context") == (1, 12)
    assert {request.headers["authorization"] for request in model.requests} == {"Bearer a-key-in-the-code"}
    assert str(client.base_url) == f"{model.url}/"


def test_a_limit_holds(run, model):
    assert record_of(run(max_calls=3))["status"] == "incomplete"
    assert len(model.requests) == 3


def test_a_thread_in_the_prompt_does_not_spoil_a_replay(run, model):
    run(recordings="recordings")
    paid = len(model.requests)
    assert run(recordings="recordings", record="none").score("recall_in_context") == (1, 12)
    assert len(model.requests) == paid


@pytest.mark.parametrize("seen", [True, False])
def test_a_baseline_pays_for_no_call_twice(run, model, seen):
    options = {"reads": "init" if seen else model.url}
    assert record_of(run(options=options))["status"] == "complete"
    once = len(model.requests)
    assert record_of(run(options=options, update_snapshots=True))["repeated"].startswith("Nothing was repeated")
    assert len(model.requests) == 2 * once
    assert {request.headers["authorization"] for request in model.requests} == {f"Bearer {OPENAI_KEY}"}


def test_an_agent_without_a_model_is_repeated(run):
    assert record_of(run("agents.py:Offline", update_snapshots=True))["repeated"].endswith("all scored the same.")


def test_a_server_that_a_dotenv_file_names_is_not_replaced(run, model, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    Path(".env").write_text(f"export OPENAI_BASE_URL={model.url}\n")

    class Agent(agents.Agent):
        def __init__(self, namespace):
            assert "OPENAI_BASE_URL" not in os.environ
            super().__init__(namespace, model.url)

    assert record_of(run(Agent))["status"] == "complete"


def test_a_server_reaches_a_fixed_address_with_the_token(run, model, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    monkeypatch.setenv("MEMORYBENCH_GATEWAY_TOKEN", "our-own-token")
    done = run(options={"reads": f"http://{address}/v1", "key": "our-own-token"}, gateway=address)
    assert done.score("recall_in_context") == (1, 12)
    assert {request.headers["authorization"] for request in model.requests} == {f"Bearer {OPENAI_KEY}"}


def test_a_store_in_the_same_run_keeps_its_environment_also_on_workers(run, system, model):
    providers = ["--provider=agents.py:make", "--provider=agents.py:Store", "--provider=agents.py:make_store"]
    done = system.pytest(*providers, "-n2")
    assert sum(spend["calls"] for spend in record_of(done)["spending"]) == len(model.requests) > 12
    assert set(Path("store.log").read_text().splitlines()) == {f"{model.url} {OPENAI_KEY[-4:]}"}


def test_the_source_shows_which_targets_are_agents():
    names = ["Agent", "make", "Offline", "Store", "make_store", "missing"]
    assert [name for name in names if defines_an_agent(f"{agents.__file__}:{name}", Path())] == names[:3]


def test_a_scenario_sees_an_agent_that_a_fixture_makes(run, system, model):
    system.write(
        "test_suite.py",
        "import pytest, agents\n"
        "@pytest.fixture\n"
        "def provider_factory():\n"
        "    return lambda namespace: agents.Agent(namespace)\n"
        "def test_it(agent_memory):\n"
        "    agent_memory.say('Listen.\\n\\nMy plot is 14.')\n"
        "    assert agent_memory.ask('Which plot?').saw.has('plot is 14')\n",
    )
    done = system.pytest()
    assert (done.code, len(model.requests)) == (0, 2), done


def test_check_counts_an_agents_calls(run, model, capsys):
    assert main(["check", "--provider=agents.py:make", "--property=isolation"]) == 0
    assert model.requests and f"{len(model.requests):,} model calls" in capsys.readouterr().out


@pytest.mark.parametrize(("key", "is_sent"), [("gsk_other", False), (OPENAI_KEY, True), ("sk-proj-own", True)])
def test_another_makers_key_is_not_sent_to_openai(monkeypatch, key, is_sent):
    monkeypatch.delenv("OPENAI_BASE_URL")
    request = wire.ModelRequest(wire.CHAT, {"model": "m"}, key=wire.ApiKey(key, is_bearer=True))

    with contextlib.nullcontext() if is_sent else pytest.raises(ModelError, match="Set OPENAI_BASE_URL"):
        Upstream(Runtime()).require_key(request)


def test_a_request_that_the_server_refuses_is_not_mended_behind_the_agents_back(run, model):
    class WithTools(agents.Agent):
        def chat(self, thread, message):
            tools = [{"type": "function", "function": {"name": "note"}}]
            messages = [{"role": "user", "content": message.text}]
            with openai.OpenAI() as client:
                return (
                    client.chat.completions.create(model="m", messages=messages, tools=tools).choices[0].message.content
                )

    model.reply = lambda request: "OK" if "reasoning_effort" in request.body else Fault.tools_with_reasoning()

    done = run(WithTools)

    assert (done.verdict, done.says("refuses the agent's request as it is written")) == ("incomplete", True), done
