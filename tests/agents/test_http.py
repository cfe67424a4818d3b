"""An agent and a history manager behind HTTP."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import pytest_memorybench as mb
from tests.agents.reporting import Agent
from tests.agents.test_questions import run  # noqa: F401

# ruff: noqa: F811


def finished(coroutine):
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return stop.value


@pytest.fixture
def server():
    agents, said = {}, {}

    def answer(path, body):
        if path == "/add":
            said.setdefault(body["namespace"], []).extend(turn["text"] for turn in body["turns"])
            return {}
        if path == "/context":
            return {"results": said[body["namespace"]][-4:]}
        if path not in ("/chat", "/v1/talk"):
            return None
        agent = agents.setdefault(body["namespace"], Agent("", server.fault))
        reply = finished(agent.chat(body["thread"], mb.Query(body["message"], None)))
        if path == "/chat":
            calls = [{"name": call.name, "arguments": call.arguments} for call in reply.calls]
            return {"text": reply.text} | ({} if server.silent else {"calls": calls, "saw": reply.saw})
        calls = [{"function": {"name": call.name, "arguments": json.dumps(call.arguments)}} for call in reply.calls]
        prompt = [{"role": "assistant", "content": None}, *({"role": "tool", "content": text} for text in reply.saw)]
        return {"out": {"content": reply.text, "tool_calls": calls}, "prompt": prompt}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.paths.append(self.path)
            reply = answer(self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}"))
            self.send_response(500 if server.down and self.path == "/chat" else 404 if reply is None else 200)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.fault, server.silent, server.down, server.paths = "", False, False, []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


OWN_API = {
    "path": "/v1/talk",
    "body": {"namespace": "{namespace}", "thread": "{thread}", "message": "{message}"},
    "text": "out.content",
    "calls": "out.tool_calls",
    "call_name": "function.name",
    "call_arguments": "function.arguments",
    "saw": "prompt",
}


@pytest.mark.parametrize("chat", [{}, OWN_API], ids=["protocol", "own"])
def test_the_step_chat_is_enough_and_gives_calls_and_what_was_seen(run, server, chat):
    good = run("http", {"url": server.url, "chat": chat})
    assert (good.score("accuracy"), good.score("recall_in_context")) == ((1, 12), (1, 12)), good
    assert good.rows[0]["calls"] == [{"name": "searchNotes", "arguments": {"query": "box0"}}]
    assert not {"/add", "/search"} & set(server.paths)

    server.fault = "save"
    assert {row["cause"] for row in run("http", {"url": server.url, "chat": chat}).rows} == {"never-saved"}


def test_a_reply_with_only_a_text_has_no_recall(run, server):
    server.silent = True
    done = run("http", {"url": server.url, "chat": {}})

    assert done.score("accuracy") == (1, 12) and "recall_in_context" not in done.result["scores"]["overall"]


def test_a_message_is_not_sent_twice(run, server):
    server.down = True

    assert run("http", {"url": server.url, "chat": {}}, histories=1).verdict == "incomplete"
    assert server.paths.count("/chat") == 1


def test_the_step_context_takes_the_place_of_search(run, server):
    done = run("http", {"url": server.url, "context": {}}, k=2)

    assert done.score("recall_in_context") == (pytest.approx(2 / 6), 12)
    assert "/search" not in server.paths


@pytest.mark.parametrize(
    ("tables", "said"),
    [
        ({"chat": {"body": {"user": "{namespace}"}}}, "must use {message}"),
        ({"chat": {"body": {"text": "{message}"}}}, "must use {namespace}"),
        ({"chat": {}, "forget": {}}, "needs a table `add`"),
    ],
)
def test_settings_that_would_give_a_wrong_score_are_refused(run, server, tables, said):
    with pytest.raises(mb.UsageError, match=said):
        run("http", {"url": server.url, **tables})
