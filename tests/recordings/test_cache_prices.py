"""Tokens that a server read from its prompt cache, or wrote there, are priced as such, however they are reported."""

import os

import httpx
import pytest

from pytest_memorybench.config.model_table import ModelTerms
from pytest_memorybench.config.settings import Settings
from pytest_memorybench.core.errors import RunStopped
from pytest_memorybench.engine.reported_usage import ReportedUsage
from pytest_memorybench.models.budget import Budget
from pytest_memorybench.models.chat import chat_model
from pytest_memorybench.models.runtime import Account, Runtime
from tests.fake_openai import Fault

PRICES = ModelTerms(input_price=10, output_price=100, cached_input_price=1, cache_write_price=12.5)
# 100,000 plain input tokens, 500,000 read, 400,000 written, and 1,000 of output.
COST = 1 + 0.5 + 5 + 0.1
DETAILS = {"cached_tokens": 500_000, "cache_write_tokens": 400_000}
ANTHROPIC = {"cache_read_input_tokens": 500_000, "cache_creation_input_tokens": 400_000}
CHAT = {"prompt_tokens": 1_000_000, "completion_tokens": 1000}
USAGES = {
    "chat/completions": {**CHAT, "prompt_tokens_details": DETAILS},
    "responses": {"input_tokens": 1_000_000, "output_tokens": 1000, "input_tokens_details": DETAILS},
    "messages": {"input_tokens": 100_000, "output_tokens": 1000, **ANTHROPIC},
}


def reply(usage):
    choice = {"message": {"content": "Hi"}, "finish_reason": "stop"}
    return Fault(body={"choices": [choice], "output": [], "content": [], "usage": usage})


def post(route, content="Hi"):
    body = {"model": "m", "max_tokens": 1, "messages": [{"role": "user", "content": content}]}
    headers = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    return httpx.post(f"{os.environ['OPENAI_BASE_URL']}/{route}", json=body, headers=headers)


@pytest.mark.parametrize("route", USAGES)
def test_through_the_gateway(history, model, route):
    model.script(reply(USAGES[route]))
    with history(models={"m": PRICES}) as seen:
        post(route).raise_for_status()
    assert [(each.input_tokens, each.cost) for each in seen.spent] == [(1_000_000, pytest.approx(COST))]


@pytest.mark.parametrize(
    ("usage", "prices", "cost"),
    [
        ({**CHAT, **ANTHROPIC}, PRICES, COST),
        ({**CHAT, **ANTHROPIC, "prompt_tokens": 100_000}, PRICES, COST),
        ({**CHAT, "prompt_cache_hit_tokens": 1_000_000}, PRICES, 1.1),
        # Without their prices, a read costs as much as plain input, and a write twice that.
        (USAGES["chat/completions"], ModelTerms(10, 100), 1 + 5 + 8 + 0.1),
    ],
)
def test_of_our_own_calls(model, usage, prices, cost):
    model.script(reply(usage))
    runtime = Runtime(terms={"m": prices})
    chat_model(model.spec("m"), runtime).complete("Hi")
    assert runtime.ledger.totals()[0].cost == pytest.approx(cost)


@pytest.mark.parametrize("usage", [*USAGES.values(), {"input_tokens": 1_000_000, "output_tokens": 1000, **DETAILS}])
def test_of_what_a_provider_reports(tmp_path, usage):
    reported = ReportedUsage(Settings(tmp_path, tmp_path, models={"m": PRICES}))
    assert reported.added({**usage, "model": "m"}, Account("", "", "ingest"), {}).cost == pytest.approx(COST)


def test_a_call_does_not_start_if_a_cache_write_could_pass_the_limit(model):
    prices = ModelTerms(input_price=1, output_price=0, cache_write_price=1000)
    runtime = Runtime(Budget(max_cost=0.5), terms={"m": prices}, cost_limited=True)
    with pytest.raises(RunStopped):
        chat_model(model.spec("m"), runtime).complete("é" * 500)
    assert not model.requests


@pytest.mark.parametrize("route", ["messages", "chat/completions"])
def test_a_request_that_asks_for_a_cache_write_reserves_one_without_its_price(history, model, route):
    block = {"type": "text", "text": "x" * 10_000}
    with history(models={"m": ModelTerms(100, 0)}, max_cost=1.5):
        assert post(route, [block]).is_success
        assert not post(route, [{**block, "cache_control": {"type": "ephemeral"}}]).is_success
    assert len(model.requests) == 1
