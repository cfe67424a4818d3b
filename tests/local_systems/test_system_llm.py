"""A model that a system calls with requests of its own is counted and checked like any other."""

import pytest

from pytest_memorybench.core.errors import ModelError
from pytest_memorybench.models import runtime
from pytest_memorybench.models.budget import Budget
from pytest_memorybench.providers.system_llm import SystemLlm
from tests.fake_openai import Fault


def spent(models, text, **usage):
    message = {"role": "assistant", "content": "{}"}
    models.reply = lambda request: Fault(
        body={"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}
    )
    budget = Budget()
    SystemLlm("system", models.spec(), runtime.Runtime(budget)).complete(
        {"messages": [{"role": "user", "content": text}]}
    )
    [spend] = budget.totals()
    return spend.input_tokens, spend.output_tokens


def test_thinking_that_only_the_total_shows_is_counted(models):
    assert spent(models, "Hello", prompt_tokens=100, completion_tokens=7, total_tokens=507) == (100, 407)


def test_a_server_that_counts_nothing_is_not_taken_for_free(models):
    assert spent(models, "Hello", prompt_tokens=0, completion_tokens=0) == (None, None)


def test_a_prompt_that_the_server_cut_is_an_error(models):
    assert spent(models, "word " * 5000, prompt_tokens=5010, completion_tokens=1) == (5010, 1)
    with pytest.raises(ModelError, match="the server cut the prompt: it read 2048 tokens"):
        spent(models, "word " * 5000, prompt_tokens=2048, completion_tokens=1)
