import pytest

from pytest_memorybench.config.model_table import ModelTerms
from pytest_memorybench.models.chat import chat_model
from pytest_memorybench.models.runtime import Runtime
from tests.real_servers import checks
from tests.real_servers.servers import CHAT


def test_a_run(here, ollama):
    checks.a_run_embeds_and_answers_and_a_rerun_is_free(here, ollama.chat, ollama.embedder)


def test_a_judge(ollama):
    checks.a_judge_gives_a_verdict_that_can_be_read(ollama.chat)


@pytest.fixture(scope="module")
def narrow(ollama):
    return ollama.create(f"{CHAT}-narrow", f"FROM {CHAT}", f"PARAMETER num_ctx {checks.WINDOW}")


def test_fitting(narrow):
    checks.a_context_that_overflows_is_fitted_to_the_real_window(narrow)


def test_a_prompt_that_ollama_cuts_in_silence(narrow):
    checks.a_prompt_that_only_the_tokenizer_finds_too_long_is_an_error(narrow)


def test_another_model_under_the_same_name_gets_no_cached_reply(ollama):
    seen = []
    for system in ("Be brief.", "Be brief.", "Be kind."):
        spec = ollama.create("changing", f"FROM {CHAT}", f"SYSTEM {system}")
        run = Runtime(terms={"changing": ModelTerms(extra_body=checks.BRIEF)})
        seen.append((chat_model(spec, run).complete("What is the capital of France?").cached, len(run.warnings)))
    assert seen == [(False, 0), (True, 0), (False, 1)]
