from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_memorybench.config.model_table import ModelTerms
from pytest_memorybench.models.base import PromptTooLong
from pytest_memorybench.models.chat import chat_model
from pytest_memorybench.models.embedding import embedder
from pytest_memorybench.models.runtime import Runtime
from tests.real_servers import checks
from tests.real_servers.servers import CHAT, EMBEDDER, serving_llama_cpp


@pytest.fixture(scope="module")
def chat(installed):
    with serving_llama_cpp(installed, CHAT, "-c", str(checks.WINDOW), "-np", "1") as server:
        yield server.chat


@pytest.fixture(scope="module")
def vectors(installed):
    with serving_llama_cpp(installed, EMBEDDER, "--embeddings") as server:
        yield server.embedder


def test_a_run(here, chat, vectors):
    checks.a_run_embeds_and_answers_and_a_rerun_is_free(here, chat, vectors)


def test_a_judge(chat):
    checks.a_judge_gives_a_verdict_that_can_be_read(chat)


def test_fitting(chat):
    checks.a_context_that_overflows_is_fitted_to_the_real_window(chat)


def test_a_prompt_that_llama_cpp_refuses(chat):
    checks.a_prompt_that_only_the_tokenizer_finds_too_long_is_an_error(chat)


def test_a_reply_that_fills_the_window_names_that_cause(chat):
    model = chat_model(chat, Runtime(terms={CHAT: ModelTerms(extra_body={"ignore_eos": True})}))
    with pytest.raises(PromptTooLong, match=f"window of {checks.WINDOW} tokens is full"):
        model.complete("word " * 960)


def test_calls_that_queue_for_the_one_slot_are_noticed(chat):
    run = Runtime(terms={CHAT: ModelTerms(extra_body=checks.BRIEF)})
    questions = [f"What is the capital of {land}?" for land in ("France", "Spain", "Italy")]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(chat_model(chat, run).complete, questions))
    assert "--mb-concurrency 1" in run.warnings[0]


def test_a_text_that_is_too_long_to_embed_is_halved(vectors):
    run = Runtime()
    start, end = "Ada lives in Oslo. ", "The violin is broken. "
    oslo, violin, long = embedder(vectors, run).embed([start, end, start * 200 + end * 200])
    assert long @ oslo > long @ violin
    assert "only their start" in run.warnings[0]
