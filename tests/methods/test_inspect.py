import json

import pytest

from pytest_memorybench.cli.main import main
from tests.fake_openai import FakeOpenAI
from tests.methods.scripted import STEP_NAMES, USUAL, Call


def usual_reply(request):
    reply = USUAL[STEP_NAMES[request.system]]
    return reply(Call("", request.prompt)) if callable(reply) else reply


@pytest.fixture
def server():
    with FakeOpenAI(reply=usual_reply) as fake:
        yield fake


@pytest.fixture
def inspect(server, tmp_path, monkeypatch, capsys):
    conversation = {"speaker_a": "Ann", "speaker_b": "Bob"}
    for n, text in enumerate(["I bought a cello yesterday.\x1b[2J", "I sold my kayak."], 1):
        conversation[f"session_{n}"] = [{"speaker": "Ann", "dia_id": f"D{n}:1", "text": text}]
        conversation[f"session_{n}_date_time"] = f"9:15 am on {n + 5} March, 2024"
    qa = [{"question": "What?", "answer": "cello", "evidence": ["D1:1"], "category": 4}]
    (tmp_path / "own.json").write_text(
        json.dumps([{"sample_id": "h", "conversation": conversation, "qa": qa}]), "utf-8"
    )
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        common = ["--dataset", "locomo", "--data", "own.json", "--option", f"embedder={server.spec()}"]
        code = main(["inspect", *common, *arguments])
        return code, "".join(capsys.readouterr())

    return run


def test_it_stops_after_n_sessions_and_shows_a_search(inspect):
    assert inspect("--provider", "hybrid", "--sessions", "1", "--search", "cello") == (
        0,
        "hybrid after 1 of 2 sessions of h (1 turns)\n\n"
        "Turns (1)\n"
        "   1. [6 March 2024; 5 March 2024] Ann: I bought a cello yesterday.\\x1b[2J\n\n"
        "Search for 'cello' (1)\n"
        "   1. [D1:1] 2024-03-06 Ann: I bought a cello yesterday.\\x1b[2J\n"
        "The run made 2 model calls, which cost an unknown amount.\n",
    )


@pytest.mark.parametrize("name", ["memoryos", "temporal-graph", "nemori", "memora", "facts"])
def test_each_method_describes_itself_and_its_model_steps(inspect, server, name):
    code, output = inspect("--provider", name, "--option", f"llm={server.spec()}")
    assert (code, "kayak" in output) == (0, True)
    assert f"model_steps {len(server.chats)}, fallbacks 0" in output


def test_the_limit_on_calls_stops_it(inspect, server):
    code, output = inspect("--provider", "memora", "--option", f"llm={server.spec()}", "--max-calls", "2")
    assert (code, len(server.requests)) == (1, 2)
    assert "limit of 2 model calls" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "one of the reference methods: hybrid, hybrid-2, memoryos"),
        (["--provider", "hybrid,facts"], "one of the reference methods"),
        (["--provider", "nemori"], "Pass --option llm=SPEC"),
        (["--provider", "hybrid", "--history", "x"], "Known: h."),
        (["--provider", "hybrid", "--sessions", "0"], "at least 1"),
    ],
)
def test_a_wrong_request_says_what_to_do(inspect, arguments, message):
    code, output = inspect(*arguments)
    assert code == 4
    assert message in output
