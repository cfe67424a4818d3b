"""Whom the gateway serves, where it forwards, and what it does with a call that fails."""

import json
import os
import socket
from urllib.parse import urlsplit

import httpx
import pytest

from pytest_memorybench.core.errors import ProviderError, RunStopped
from pytest_memorybench.models.runtime import Runtime
from pytest_memorybench.recordings import wire
from pytest_memorybench.recordings.listener import LARGEST_REQUEST
from pytest_memorybench.recordings.upstream import Upstream
from pytest_memorybench.support.errors import UsageError
from tests.fake_openai import Fault
from tests.recordings.model import OPENAI_KEY, Model

BODY = {"model": "m", "max_tokens": 9, "input": "Hi", "messages": [{"role": "user", "content": "Hi"}]}


@pytest.fixture(scope="module")
def post():
    def post(route=wire.CHAT, key=None, method="POST", **request):
        headers = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY'] if key is None else key}".strip()}
        body = request if "content" in request else {"json": {**BODY, **request}}
        return client.request(method, os.environ["OPENAI_BASE_URL"] + route, headers=headers, **body)

    with httpx.Client() as client:
        yield post


def test_it_listens_on_loopback_and_hides_the_real_keys_from_the_provider(history):
    before = dict(os.environ)
    with history():
        assert urlsplit(os.environ["OPENAI_BASE_URL"]).hostname == "127.0.0.1"
        assert not [name for name, value in os.environ.items() if value.startswith("sk-")]
    assert dict(os.environ) == before


@pytest.mark.parametrize("key", ["", "wrong", OPENAI_KEY])
def test_another_key_is_turned_away_and_does_not_pass_unseen(history, model, post, key):
    with history() as seen:
        assert post(key=key).status_code == 401
    assert model.requests == []
    assert "another API key" in seen.calls.failure


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ({"route": "/%2e%2e/files"}, 404),
        ({"method": "GET"}, 404),
        ({"content": b"{"}, 400),
        ({"content": b"[]"}, 400),
        ({"messages": "Hi"}, 400),
        ({"content": bytes(LARGEST_REQUEST + 1)}, 413),
    ],
    ids=lambda value: str(value)[:30],
)
def test_only_a_sound_request_is_forwarded(history, model, post, request_, status):
    with history() as seen:
        assert post(**request_).status_code == status
        assert post(content=iter([json.dumps(BODY).encode()])).status_code == 200
    assert len(model.requests) == 1
    assert "turned away" in seen.calls.failure


def test_the_default_upstream_is_the_maker(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    urls = [Upstream(Runtime()).spec_for(wire.ModelRequest(route, BODY)).endpoint.url for route in wire.ROUTES]
    assert urls == [*["https://api.openai.com/v1"] * 3, "https://api.anthropic.com/v1"]


def test_without_a_key_the_maker_is_not_called(history, monkeypatch, post):
    sent = []
    monkeypatch.setattr("pytest_memorybench.models.server.send", lambda *request, **options: sent.append(request))
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.delenv("OPENAI_API_KEY")
    with history() as seen:
        assert post().status_code == 404
    assert sent == [] and seen.calls.failure.endswith("To record it, set OPENAI_API_KEY.")


@pytest.mark.parametrize("route", wire.ROUTES)
def test_a_redirect_is_not_followed(history, model, post, route):
    with Model() as other, history() as seen, pytest.raises(RunStopped), seen.tap.during("ingest", ""):
        model.script(Fault(307, b"", {"Location": other.url + route}))
        reply = post(route)
    assert (reply.status_code, "location" in reply.headers, other.requests) == (424, False, [])


@pytest.mark.parametrize("fault", [Fault.http(401, f"Bad key {OPENAI_KEY}"), Fault.http(400, OPENAI_KEY), OPENAI_KEY])
def test_a_key_that_the_server_repeats_reaches_no_caller_and_no_file(history, model, post, fault):
    model.script(fault)
    with history() as seen:
        reply = post()
    files = [path.read_text("utf-8") for path in history.folder.rglob("*.jsonl")]
    assert OPENAI_KEY not in str([reply.text, reply.headers, seen.reports, seen.calls, files])
    assert bool(files) == (reply.status_code == 200) == (fault == OPENAI_KEY)


def test_a_passing_fault_is_waited_out_and_a_refused_parameter_dropped(history, model, post):
    model.script(Fault.rate_limit(), Fault.dropped("midway"), Fault.http(400, "Unsupported parameter: 'top_p'"))
    for mode in ("new", "none"):
        with history(record=mode) as seen:
            assert post(top_p=0.1).json()["choices"][0]["message"]["content"] == "Hi (draw 1)"
        assert seen.calls.failure is None
    assert ["top_p" in request.body for request in model.requests] == [True, True, True, False]


def test_a_reply_that_reached_its_limit_is_the_systems_business(history, model, post):
    model.script(Fault.cut_off("Ye"))
    for mode in ("new", "none"):
        with history(record=mode):
            assert post().json()["choices"][0]["finish_reason"] == "length"


@pytest.mark.parametrize("route", [wire.CHAT, wire.RESPONSES, wire.MESSAGES])
def test_a_stream_that_breaks_off_is_an_error_and_is_not_kept(history, model, post, route):
    model.breaks_streams = True
    with history() as seen, pytest.raises(ProviderError, match=r"finish|ended"), seen.tap.during("ingest", ""):
        assert post(route, stream=True).status_code == 424
    assert len(model.requests) > 1
    assert not history.file.exists()


def test_a_failure_is_forgiven_if_the_same_request_then_succeeds(history, model, post):
    model.script(Fault.http(400))
    with history() as seen, seen.tap.during("ingest", ""):
        assert [post().status_code, post().status_code] == [400, 200]
    assert seen.calls.failure is None


def test_a_failure_spoils_its_question_but_one_in_the_background_spoils_all(history, model, post):
    model.script(Fault.http(400, "First."), None, Fault.http(400, "Second."))
    with history() as seen:
        with pytest.raises(ProviderError, match="First"), seen.tap.during("search", "q1"):
            post()
        with seen.tap.during("search", "q2"):
            post()
        post(seed=1)
        for question in ("q3", "q4"):
            with pytest.raises(ProviderError, match="Second"), seen.tap.during("search", question):
                pass


def test_a_fixed_address_needs_a_token_a_free_port_and_another_upstream(history, model, monkeypatch, post):
    def refused(port, text):
        with pytest.raises(UsageError, match=text), history(gateway=("127.0.0.1", port)):
            pass

    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        refused(port, "Set MEMORYBENCH_GATEWAY_TOKEN")
        monkeypatch.setenv("MEMORYBENCH_GATEWAY_TOKEN", "our-own-token")
        refused(port, f"cannot listen on 127.0.0.1:{port}")
    refused(urlsplit(model.url).port, "forward to itself")
    with history(gateway=("127.0.0.1", port)):
        assert os.environ["OPENAI_BASE_URL"] == f"http://127.0.0.1:{port}/v1"
        assert post(key="our-own-token").status_code == 200
