from pathlib import Path

import pytest

from pytest_memorybench.config.settings import resolve
from pytest_memorybench.hosting.registry import check_providers, resolve_providers
from pytest_memorybench.models.runtime import Runtime
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.secrets import redact, redact_command, redact_data

ROOT, CWD = Path("project").absolute(), Path("project/sub").absolute()


def settings(given=None, table=None):
    return resolve(given or {}, table or {}, ROOT, CWD, "--mb-")


def test_flags_go_over_the_table_and_each_has_its_own_base_folder():
    found = settings(
        {"k": "20", "data": "d.json", "noise-threshold": ["accuracy=0.02"], "option": ["unit=session", "n=[1]"]},
        {"k": 10, "snapshot_dir": "base", "noise-threshold": 0.01, "provider": ["a", "b,c"], "option": {"x": 1}},
    )

    assert (found.k, found.data, found.snapshot_dir) == (20, CWD / "d.json", ROOT / "base")
    assert found.noise_threshold == {"default": 0.01, "accuracy": 0.02}
    assert (found.provider, found.option) == (("a", "b", "c"), {"x": 1, "unit": "session", "n": [1]})


@pytest.mark.parametrize(
    ("given", "table", "told"),
    [
        ({"k": "0"}, {}, "--mb-k must be a whole number from 1"),
        ({}, {"k": True}, "'k' in .tool.memorybench. must be a whole number"),
        ({"timeout": "nan"}, {}, "must be a number"),
        ({"noise-threshold": ["-0.1"]}, {}, "from 0 to 1"),
        ({"shard": "3/2"}, {}, "I from 1 to N"),
        ({"noise-threshold": ["nan"]}, {}, "from 0 to 1"),
        ({"fail-on": ["partal"]}, {}, "no-baseline"),
        ({"option": ["unit"]}, {}, "KEY=VALUE"),
        ({"max-slowdown": "0.2"}, {}, "a factor from 1"),
        ({"shard": "1/2", "update-snapshots": True}, {}, "memorybench merge"),
        ({}, {"update-snapshots": True}, "belongs to one run"),
        ({}, {"models": {"m": {"input-prise": 1}}}, "Did you mean 'input-price'"),
        ({}, {"providers": {"mine": "mem0"}}, "must be a table"),
    ],
)
def test_a_wrong_value_names_its_setting_and_what_is_expected(given, table, told):
    with pytest.raises(UsageError, match=told):
        settings(given, table)


@pytest.mark.parametrize(
    ("given", "table", "told"),
    [
        ({"option": ["unit=word"]}, {}, "must be 'turn' or 'session', not 'word'"),
        ({"option": ["mem0.infer=true"]}, {}, "Unknown provider in the option"),
        ({"provider": ["a"]}, {"providers": {"a": {"use": "b"}, "b": {"use": "a"}}}, "Unknown provider 'a'"),
        ({"provider": ["a"]}, {"providers": {"a": {"unit": "turn"}}}, "needs a line such as use"),
        ({"provider": ["no_such_module:Store"]}, {}, "No module named 'no_such_module'"),
        ({"provider": ["gone.py:Store"]}, {}, "does not exist"),
        ({"provider": ["pathlib:Path"]}, {}, "has no method add"),
    ],
)
def test_a_wrong_provider_is_found_without_making_one(given, table, told):
    with pytest.raises(UsageError, match=told):
        check_providers(resolve_providers(settings(given, table), Runtime()))


def test_a_missing_extra_skips_its_provider_or_stops_a_run_that_has_no_other(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)

    skipped = check_providers(resolve_providers(settings({"provider": ["recent,mem0"]}), Runtime()))
    assert list(skipped) == ["mem0"] and "[mem0]" in skipped["mem0"]
    with pytest.raises(UsageError, match="pip install"):
        check_providers(resolve_providers(settings({"provider": ["mem0"]}), Runtime()))


def test_secrets_are_hidden_in_options_commands_and_urls(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "from-the-environment")
    options = {
        "apiKey": "x",
        "max_tokens": 5,
        "key_env": "SHOP_TOKEN",
        "url": "https://u:hunter2-hunter2@h/?key=abc&q=1",
    }

    assert redact_data(options) == {**options, "apiKey": "***", "url": "https://***@h/?key=***&q=1"}
    assert redact("hunter2-hunter2 and from-the-environment") == "*** and ***"
    assert redact_command(["--mb-option=a.api_key=x", "password=y", "-k", "unit=turn"]) == [
        "--mb-option=a.api_key=***",
        "password=***",
        "-k",
        "unit=turn",
    ]


@pytest.mark.parametrize(
    "name", ["PGPASSWORD", "db_pass", "api_keys", "passphrase", "X-Auth-Token", "openai_key", "HF_TOKEN"]
)
def test_names_that_hold_secrets(name):
    assert redact_data({name: "x"}) == {name: "***"}


@pytest.mark.parametrize(
    "name", ["token_budget", "max_tokens", "sort_key", "keywords", "author", "api_key_env", "passes"]
)
def test_names_that_do_not(name):
    assert redact_data({name: "x"}) == {name: "x"}


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("dsn=host=db password=abc user=me", "dsn=host=db password=*** user=me"),
        ("must be KEY=VALUE.", "must be KEY=VALUE."),
        ("pg://u:p@ss/w@db/x", "pg://***@db/x"),
        ("http://h:80/users/@me?token=a=b&q=1", "http://h:80/users/@me?token=***&q=1"),
        ("openai-compat:m@http://h/v1", "openai-compat:m@http://h/v1"),
    ],
)
def test_secrets_inside_a_value(text, hidden):
    assert redact(text) == hidden
