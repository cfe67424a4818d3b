"""Only a finished, final answer is scored or cached."""

import pytest

from pytest_memorybench import Query
from pytest_memorybench.core.errors import ModelError, ProviderError
from pytest_memorybench.hosting.handle import ProviderHandle
from pytest_memorybench.models import reply_cache
from pytest_memorybench.models.base import NoUsableReply, UnusableReply
from pytest_memorybench.models.spec import parse_chat
from pytest_memorybench.models.thinking import without_thinking
from tests.fake_openai import Fault


@pytest.mark.parametrize("reason", ["insufficient_system_resource", "error", "abort", "network_error", "", None, 7])
def test_a_reply_that_is_not_known_to_have_finished_is_an_error_and_is_not_cached(server, model_with, reason):
    model = model_with()
    server.reply = lambda request: Fault(text="She moved to", finish_reason=reason)
    with pytest.raises(ModelError, match="did not finish") as raised:
        model.complete("Where?")
    # A method would take that for a malformed reply, and fall back.
    assert not isinstance(raised.value, NoUsableReply)
    server.reply = lambda request: "Madrid"
    assert model.complete("Where?").text == "Madrid"


@pytest.mark.parametrize("reason", ["stop", "STOP", "eos", "end_turn", "stop_sequence"])
def test_other_words_for_a_finished_reply(server, model_with, reason):
    server.script(Fault(text="Madrid", finish_reason=reason))
    assert model_with().complete("Where?").text == "Madrid"


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("<thought>One note has Graz. That is old.</thought>Madrid", "Madrid"),
        ("[THINK]Graz?\nNo.[/THINK]\nMadrid", "Madrid"),
        ("<THINK>Graz</THINK> Madrid", "Madrid"),
        ("Graz, says one note.</think>Madrid", "Madrid"),
        ("<think>Graz</think>Madrid<reasoning>Not Graz</reasoning>, in Spain", "Madrid , in Spain"),
        ("<think>Graz <think> or not</think><answer>Madrid</answer>", "Madrid"),
        ("◁think▷Graz◁/think▷Madrid", "Madrid"),
        ("<|channel|>analysis<|message|>Graz<|end|><|start|>assistant<|channel|>final<|message|>Madrid", "Madrid"),
        ("<|begin_of_thought|>Graz<|end_of_thought|><|begin_of_solution|>Madrid<|end_of_solution|>", "Madrid"),
        ("<thought>It is Graz", ""),
        ("Madrid\n<think>Or Graz", "Madrid"),
        ("She wrote <think> in her notes.", "She wrote <think> in her notes."),
        ("I think [so], <b>yes</b>.", "I think [so], <b>yes</b>."),
    ],
)
def test_thinking_is_no_part_of_an_answer(reply, answer):
    assert without_thinking(reply) == answer


def test_a_models_thinking_is_dropped_also_from_what_the_first_release_cached(server, model_with, name):
    server.script("[THINK]Graz[/THINK]Madrid")
    assert model_with().complete("Now?").text == "Madrid"
    key = reply_cache.digest(parse_chat(server.spec(name)).identity(), "", "Then?", 256, 0)
    reply_cache.write(
        key, reply_cache.CachedReply("<thought>Graz</thought>Madrid", 1.0, (), checked=False), replace=True
    )
    reply = model_with().complete("Then?")
    assert (reply.text, reply.cached) == ("Madrid", True)


def test_a_providers_own_answer_loses_its_thinking():
    class Echo:
        def __init__(self, namespace): ...
        def add(self, session): ...
        def search(self, query, k): ...
        def answer(self, query):
            return query.text

    handle = ProviderHandle(Echo, "mb-x")
    assert handle.answer(Query("<thought>One note has Graz.</thought>Madrid", None)) == "Madrid"
    with pytest.raises(ProviderError, match="thinking and no answer"):
        handle.answer(Query("<think>It is Graz", None))
    handle.close()


@pytest.mark.parametrize(
    "too_short",
    [
        Fault.cut_off("<think>Well"),
        Fault.cut_off(None),
        Fault.cut_off("Well, let me see"),
        Fault.http(400, "Could not finish the message because max_tokens or model output limit was reached."),
    ],
)
@pytest.mark.parametrize("needed", [300, 5000])
def test_a_step_with_a_tiny_limit_gets_room_to_think(server, model_with, too_short, needed):
    server.reply = lambda request: "yes" if request.body["max_tokens"] > needed else too_short
    assert model_with().complete("Same topic?", max_tokens=8).text == "yes"


def test_max_tokens_is_the_only_limit_and_a_cut_off_names_the_settings(server, model_with):
    server.reply = lambda request: Fault.cut_off()
    with pytest.raises(NoUsableReply, match=r"cut off at 40 tokens.*max-tokens and reasoning-effort"):
        model_with(max_tokens=40).complete("Why?")
    assert [request.body["max_tokens"] for request in server.requests] == [40]


def test_each_retry_of_a_malformed_reply_differs_and_the_good_one_is_cached(server, model_with):
    def only_yes(text):
        if text != "yes":
            raise UnusableReply("no verdict")

    server.script("maybe", "maybe", "yes")
    model = model_with()
    assert [model.complete("Right?", check=only_yes).cached for _ in range(2)] == [False, True]
    prompts = [request.prompt for request in server.requests]
    assert len(set(prompts)) == 3
    assert all(prompt.startswith("Right?") for prompt in prompts)
