"""A model's table: what is sent, what is cached apart, and what makes scores incomparable."""

import datetime

import pytest

import pytest_memorybench as mb
from pytest_memorybench.config.model_table import ModelTerms
from pytest_memorybench.config.settings import resolve
from pytest_memorybench.core.errors import ModelError
from pytest_memorybench.models.runtime import Runtime
from pytest_memorybench.support.errors import UsageError
from tests.answers.conftest import grader
from tests.fake_openai import Fault

CHANGE_A_REPLY = [
    {"temperature": 0.7},
    {"seed": 0},
    {"max_tokens": 64},
    {"reasoning_effort": "low"},
    {"extra_body": {"top_k": 5}},
]
CHANGE_NO_REPLY = [{"temperature": 0}, {"timeout": 5}, {"extra_body": {}}, {"input_price": 1}]


def read(table, tmp_path):
    return resolve({}, {"models": {"m": table}}, tmp_path, tmp_path).models["m"]


def test_every_setting_reaches_the_server(run, server, model_with, tmp_path):
    table = {"temperature": 0.7, "seed": 3, "max-tokens": 99, "reasoning-effort": "low", "timeout": 30}
    terms = read({**table, "extra-body": {"chat_template_kwargs": {"enable_thinking": False}}}, tmp_path)
    model_with(**vars(terms)).complete("Hi")
    sent = {name: value for name, value in server.requests[0].body.items() if name not in ("model", "messages")}
    assert sent == {
        "temperature": 0.7,
        "seed": 3,
        "max_tokens": 99,
        "reasoning_effort": "low",
        "chat_template_kwargs": {"enable_thinking": False},
    }


@pytest.mark.parametrize("table", CHANGE_A_REPLY + CHANGE_NO_REPLY, ids=str)
def test_settings_that_change_a_reply_are_in_the_cache_key_and_both_fingerprints(server, name, model_with, table):
    model_with().complete("Hi")
    same = table in CHANGE_NO_REPLY
    assert model_with(**table).complete("Hi").cached == same
    for role in ("answerer", "judge"):
        usual, changed = (
            grader(runtime=Runtime(terms=terms), **{role: server.spec(name)}).fingerprint
            for terms in ({}, {name: ModelTerms(**table)})
        )
        assert (usual == changed) == same
        assert f"{role}_settings" not in usual


def test_a_run_is_not_resumed_with_other_settings_for_the_providers_model(project, server, monkeypatch):
    monkeypatch.chdir(project.root)
    given = {"data": "tiny.json", "options": {"embedder": server.spec()}}
    first = mb.run("locomo", "dense", **given)
    project.configure("[tool.memorybench.models.fake]\nextra-body = { dimensions = 8 }\n")
    with pytest.raises(mb.UsageError, match="the settings of embedder"):
        mb.run("locomo", "dense", resume=first.folder, **given)


def test_a_fingerprint_does_not_show_extra_body():
    assert "sesame" not in ModelTerms(extra_body={"api_key": "open-sesame"}).reply_settings


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"temperature": 7}, "from 0 to 2"),
        ({"temperature": True}, "from 0 to 2"),
        ({"seed": 1.5}, "whole number"),
        ({"max-tokens": 0}, "whole number from 1"),
        ({"reasoning-effort": "--help"}, "one word"),
        ({"timeout": 0}, "above 0"),
        ({"extra-body": "enable_thinking=false"}, "a table, such as"),
        ({"extra-body": {"stream": True}}, "without 'stream'"),
        ({"extra-body": {"since": datetime.date(2020, 1, 1)}}, "no date"),
        ({"temprature": 1}, "Did you mean 'temperature'"),
    ],
)
def test_a_wrong_setting_is_refused(tmp_path, table, message):
    with pytest.raises(UsageError, match=message):
        read(table, tmp_path)


def test_a_setting_that_the_server_refuses_is_not_dropped(server, model_with):
    server.reply = lambda request: (
        Fault.http(400, "temperature is not supported") if "temperature" in request.body else "OK"
    )
    with pytest.raises(ModelError, match="temperature is not supported"):
        model_with(temperature=0.7).complete("Hi")


SCHEMA = {"type": "object", "properties": {"reason": {"type": "string"}, "correct": {"type": "boolean"}}}


def test_a_schema_is_sent_in_its_order_and_is_no_part_of_the_cache_key(server, model_with):
    model = model_with()
    model.complete("Right?", schema=SCHEMA)
    sent = server.requests[0].body["response_format"]
    assert (sent["type"], list(sent["json_schema"]["schema"]["properties"])) == ("json_schema", ["reason", "correct"])
    assert model.complete("Right?").cached


@pytest.mark.parametrize(
    "refusal",
    [
        Fault.http(400, "This response_format type is unavailable now"),
        Fault.http(500, 'response_format type must be one of "text" or "json_object"'),
        Fault.http(422, "Invalid request."),
    ],
)
def test_a_schema_that_the_server_refuses_is_left_out_from_then_on(server, model_with, refusal):
    server.reply = lambda request: refusal if "response_format" in request.body else "OK"
    model = model_with()
    assert [model.complete(prompt, schema=SCHEMA).text for prompt in ("One", "Two")] == ["OK", "OK"]
    assert [request.prompt for request in server.requests] == ["One", "One", "Two"]
