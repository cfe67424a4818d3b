"""Replies, their cache and their cost."""

import errno
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pytest_memorybench.config.model_table import ModelTerms
from pytest_memorybench.core.errors import ModelError, RunStopped
from pytest_memorybench.models import runtime
from pytest_memorybench.models.base import UnusableReply
from pytest_memorybench.models.budget import Budget, Spend
from pytest_memorybench.models.chat import chat_model
from pytest_memorybench.support.paths import cache_dir
from tests.fake_openai import FakeOpenAI, Fault


@pytest.fixture
def model(run, server, name):
    return chat_model(server.spec(name), run.runtime)


def entries():
    return [path for path in cache_dir().glob("replies-1/*/*") if path.is_file()]


def only_yes(text):
    if text != "yes":
        raise UnusableReply("no verdict")


def test_a_call_is_priced_on_its_account_and_a_rerun_is_free(run, server, name):
    budget = run(terms={name: ModelTerms(2.0, 10.0)})
    model = chat_model(server.spec(name), run.runtime)
    server.reply = lambda request: " In Oslo\n"
    with runtime.charging(runtime.Account("data", "store", "answer")):
        first, second = (model.complete("Where is Ana", system="Be brief") for _ in range(2))
    assert (first.text, first.cached, second.text, second.cached) == ("In Oslo", False, "In Oslo", True)
    (request,) = server.requests
    assert (request.system, request.prompt, request.body["temperature"]) == ("Be brief", "Where is Ana", 0)
    assert budget.totals() == [Spend("data", "store", "answer", name, 1, 1, 5, 2, pytest.approx(30e-6))]


def test_unknown_prices_and_usage_are_not_zero(run, budget, server, model, name):
    model.complete("One")
    assert budget.totals() == [Spend("", "", "", name, 1, 0, 1, 1, None)]
    priced = run(terms={name: ModelTerms(1, 1)})
    model = chat_model(server.spec(name), run.runtime)
    server.usage = False
    model.complete("Two")
    assert priced.totals() == [Spend("", "", "", name, 1, 0, None, None, None)]


def test_no_stale_reply_comes_from_the_cache(run, server, model):
    model.complete("Hi")
    changed = [
        model.complete("Hi!"),
        model.complete("Hi", system="Be brief"),
        model.complete("Hi", max_tokens=9),
        model.complete("Hi", draw=1),
        chat_model(server.spec("other"), run.runtime).complete("Hi"),
    ]
    with FakeOpenAI() as elsewhere:
        changed.append(chat_model(elsewhere.spec(model.name), run.runtime).complete("Hi"))
    assert [reply.cached for reply in changed] == [False] * 6


def test_new_credentials_keep_the_cache(run, server, model, monkeypatch):
    model.complete("Hi")
    monkeypatch.setenv("OPENAI_COMPAT_API_KEY", "another-key")
    spec = server.spec(model.name).replace("://", "://ana:open-sesame@") + "?api-key=hidden-value"
    assert chat_model(spec, run.runtime).complete("Hi").cached


def test_without_the_cache_nothing_is_read_or_written(run, model, server, name):
    model.complete("Hi")
    run(cache=False)
    model = chat_model(server.spec(name), run.runtime)
    assert not model.complete("Hi").cached
    model.complete("Bye")
    assert len(entries()) == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda good: good[:20],
        lambda good: b"[" * 100_000,
        lambda good: b"null",
        lambda good: good.replace(b'"OK"', b'"NO"'),
        lambda good: good.replace(b'"format": 1', b'"format": 2'),
    ],
)
def test_a_damaged_entry_is_a_miss_and_is_mended(model, damage):
    model.complete("Hi")
    (path,) = entries()
    path.write_bytes(damage(path.read_bytes()))
    replies = [model.complete("Hi"), model.complete("Hi")]
    assert [(reply.text, reply.cached) for reply in replies] == [("OK", False), ("OK", True)]


def test_an_entry_of_format_1_still_opens(run):
    key = "6f04b060eedc4297463169aa88d1d77abe9de60f4f6ad82fcffe33289229afbc"
    path = cache_dir() / "replies-1" / key[:2] / f"{key[2:]}.json"
    path.parent.mkdir(parents=True)
    check = "174a53737dcb2ea2e612043f8f6e56b0110d4232b47f5f1bfe75fca4d8190289"
    path.write_bytes(json.dumps({"format": 1, "text": "Yo", "seconds": 0.5, "adapted": [], "check": check}).encode())
    run(estimate=True)  # so that a miss starts no program
    assert chat_model("claude:sonnet", run.runtime).complete("Hi").text == "Yo"


def test_a_full_disk_loses_no_reply(model, monkeypatch):
    def full(path, data):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    assert model.complete("Hi").text == "OK"
    assert entries() == []


def test_two_runs_on_two_threads_share_no_settings(server, name):
    runs = [runtime.Runtime(cache=False, terms={name: ModelTerms(price, 0)}) for price in (1e6, 5e6)]
    together = threading.Barrier(2, timeout=60)
    server.reply = lambda request: f"OK {together.wait()}"
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda each: chat_model(server.spec(name), each).complete("Hi"), runs))
    assert [each.ledger.totals()[0].cost for each in runs] == [1, 5]


def test_threads_with_one_prompt_pay_once(server, model):
    server.delay = 0.02
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(model.complete, ["Hi"] * 6))
    assert len(server.requests) == 1
    assert sum(reply.cached for reply in replies) == 5


def test_two_workers_with_one_prompt_agree_with_a_rerun(server, model, monkeypatch):
    other_worker = chat_model(server.spec(model.name), runtime.Runtime())

    def overtaken(request):
        server.script("fast")
        other_worker.complete("Hi")
        return "slow"

    server.reply = overtaken
    assert [model.complete("Hi").text, model.complete("Hi").text] == ["fast", "fast"]


def test_calls_overlap_up_to_the_limit(run, server, name):
    run(Budget(concurrency=3))
    model = chat_model(server.spec(name), run.runtime)
    together = threading.Barrier(3, timeout=60)
    server.reply = lambda request: f"OK {together.wait()}"
    with ThreadPoolExecutor(9) as pool:
        list(pool.map(model.complete, "abcdefghi"))
    assert server.peak_concurrency == 3


def test_a_cost_limit_is_never_passed(run, server, name):
    # A token costs a dollar, and a reply of four may be up to ten long.
    budget = run(Budget(max_cost=20), cost_limited=True, terms={name: ModelTerms(0, 1e6)})
    model = chat_model(server.spec(name), run.runtime)
    server.reply = lambda request: "one two three four"
    for prompt in "abc":
        model.complete(prompt, max_tokens=10)
    with pytest.raises(RunStopped, match="max-cost"):
        model.complete("d", max_tokens=10)
    assert budget.totals()[0].cost == 12
    assert model.complete("a", max_tokens=10).cached


def test_an_estimate_prices_what_is_not_cached_and_sends_nothing(run, server, model, name):
    model.complete("Hi")
    budget = run(estimate=True, terms={name: ModelTerms(1e6, 2e6)})
    model = chat_model(server.spec(name), run.runtime)
    assert model.complete("Hi").cached
    with pytest.raises(runtime.Estimated):
        model.complete("x" * 400, max_tokens=10)
    assert budget.totals() == [Spend("", "", "", name, 1, 1, 100, 10, 120.0)]
    assert len(server.requests) == 1


UNUSABLE = [
    Fault.empty(),
    Fault.cut_off("yes"),
    Fault(text="yes", finish_reason="content_filter"),
    Fault(body={"choices": [{"message": {"content": 7}, "finish_reason": "stop"}]}),
    "maybe",
    "<think>yes",
    "<think>yes</think>",
]


@pytest.mark.parametrize("fault", UNUSABLE)
def test_an_unusable_reply_is_asked_for_again_then_an_error(budget, server, model, fault):
    server.script(fault, fault, fault, fault, "yes")
    with pytest.raises(ModelError, match="no usable reply"):
        model.complete("Right?", check=only_yes)
    assert entries() == []
    assert model.complete("Right?", check=only_yes).text == "yes"
    assert budget.totals()[0].calls == 5


def test_a_cached_reply_that_a_check_refuses_is_replaced(server, model):
    server.script("maybe", "yes")
    model.complete("Right?")
    assert [model.complete("Right?", check=only_yes).cached for _ in range(2)] == [False, True]


def test_a_cut_off_reply_gets_more_room_within_the_window(run, server, name):
    run(terms={name: ModelTerms(context_window=1033)})
    model = chat_model(server.spec(name), run.runtime)
    server.script(Fault.cut_off())
    model.complete("Why", max_tokens=100)
    model.complete("How", max_tokens=100)
    assert [request.body["max_tokens"] for request in server.requests] == [100, 1000, 100]


def test_a_model_that_thinks_is_not_cut_off_in_every_call(server, model):
    server.reply = lambda request: "OK" if request.body["max_tokens"] > 500 else Fault.cut_off("<think>Well")
    model.complete("Why", max_tokens=100)
    model.complete("How", max_tokens=100)
    assert [request.body["max_tokens"] for request in server.requests] == [100, 1024, 1024]


def test_fitting_is_cautious_and_makes_no_call(run, server, model, name):
    assert model.fits("word " * 100_000)
    run(terms={name: ModelTerms(context_window=1000)})
    model = chat_model(server.spec(name), run.runtime)
    assert model.fits("word " * 300)
    assert not model.fits("word " * 300, max_tokens=701)
    assert not model.fits("word " * 300, system="word " * 450)
    assert not model.fits("7" * 800)
    assert not model.fits("語" * 800)
    assert server.requests == []


def test_half_a_surrogate_pair_is_no_crash(server, model):
    model.complete("Hi \ud83d")
    assert server.requests[0].prompt == "Hi ?"
