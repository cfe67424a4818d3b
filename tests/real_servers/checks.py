"""What every real server is asked. The model is too small to be right, so these check the protocol, not its answers."""

import json

import pytest

import pytest_memorybench as mb
from pytest_memorybench import Memory
from pytest_memorybench.config.model_table import ModelTerms
from pytest_memorybench.models.base import PromptTooLong
from pytest_memorybench.models.chat import chat_model
from pytest_memorybench.models.runtime import Runtime
from pytest_memorybench.models.spec import parse_chat
from tests.answers.conftest import ask, grader
from tests.real_servers.servers import CHAT

WINDOW = 1024
# The small model would go on for ever. With this, it says its first sentence.
BRIEF = {"stop": [".", "\n"]}


def spending(run):
    (result,) = json.loads((run.folder / "manifest.json").read_bytes())["results"]
    return {spend["phase"]: spend for spend in result["spending"]}


def a_run_embeds_and_answers_and_a_rerun_is_free(project, chat, embedder):
    project.configure(f'[tool.memorybench.models.{CHAT}]\nextra-body = {{ stop = ["."] }}\n')
    settings = {"data": "tiny.json", "sample": 2, "k": 2, "answerer": chat, "similarity": False, "concurrency": 1}
    first, second = (mb.run("locomo", "dense", options={"embedder": embedder}, **settings) for _ in range(2))

    assert (first.verdict, first.score("recall@2").value, first.score("accuracy").n) == ("no-baseline", 1, 2)
    answers = spending(first)["answer"]
    assert (answers["calls"], len(answers["served"])) == (2, 1)
    assert answers["input_tokens"] > 100
    assert spending(first)["ingest"]["input_tokens"] > 100
    assert [spend["calls"] for spend in spending(second).values()] == [0, 0, 0]
    assert [row["answer"] for row in first.rows()] == [row["answer"] for row in second.rows()]


def a_judge_gives_a_verdict_that_can_be_read(chat):
    run = Runtime(terms={CHAT: ModelTerms(timeout=120)})
    graded = grader(judge=chat, runtime=run).grade(ask(), "She lives in Oslo.", None, None)

    assert graded.correct in (True, False)
    assert graded.reason
    assert run.warnings == []


def a_context_that_overflows_is_fitted_to_the_real_window(chat):
    run = Runtime(terms={parse_chat(chat).name: ModelTerms(extra_body=BRIEF)})
    memories = [Memory("Ada lives in Oslo."), *(Memory(f"Box {number} holds a pear.") for number in range(300))]
    answered = grader(chat, runtime=run).answer(ask(), memories, {})

    assert 0 < answered.shown < 300
    assert f"window of {WINDOW} tokens" in run.warnings[0]
    assert run.ledger.totals()[0].input_tokens < WINDOW - 512


def a_prompt_that_only_the_tokenizer_finds_too_long_is_an_error(chat):
    # Each digit is a token.
    with pytest.raises(PromptTooLong, match="larger window") as raised:
        chat_model(chat, Runtime()).complete("1234567890 " * 120, max_tokens=4)
    assert raised.value.window == WINDOW
