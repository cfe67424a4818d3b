"""The `claude:` runner, against a stand-in program: PATH holds nothing else."""

import json
import os
import sys

import pytest

from pytest_memorybench.config.model_table import ModelTerms
from pytest_memorybench.core.errors import ModelError, RunStopped
from pytest_memorybench.models.budget import Spend
from pytest_memorybench.models.chat import chat_model, check_chat_model
from pytest_memorybench.support.errors import UsageError

STAND_IN = """
import json, os, sys, time
WATCHED = ('CLAUDECODE', 'CLAUDE_CODE_USE_BEDROCK', 'CLAUDE_CODE_DISABLE_CLAUDE_MDS', 'CLAUDE_CODE_MAX_OUTPUT_TOKENS')
here = os.path.dirname(__file__)
plan = json.load(open(os.path.join(here, "plan.json"), encoding="utf-8"))
flag, system = sys.argv[-2:]
system = system if flag == "--system-prompt" else open(system, encoding="utf-8").read()
seen = {"argv": sys.argv[1:], "prompt": sys.stdin.buffer.read().decode(), "system": system, "files": os.listdir()}
seen |= {"environment": {k: v for k, v in os.environ.items() if k in WATCHED}, "settings": open("settings.json").read()}
json.dump(seen, open(os.path.join(here, "seen.json"), "w", encoding="utf-8"))
json.dump(plan[1:], open(os.path.join(here, "plan.json"), "w", encoding="utf-8"))
status, output = plan[0]
if output == "hang":
    time.sleep(60)
print(output if isinstance(output, str) else json.dumps(output))
sys.exit(status)
"""
USAGE = {"input_tokens": 3, "cache_read_input_tokens": 40, "cache_creation_input_tokens": 500, "output_tokens": 2}
RESULT = {"type": "result", "subtype": "success", "result": "Oslo", "usage": USAGE, "total_cost_usd": 0.25}


def failure(words, status=None):
    return {"type": "result", "subtype": "success", "is_error": True, "result": words, "api_error_status": status}


@pytest.fixture(autouse=True)
def _only_the_stand_in(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))


@pytest.fixture
def plan(tmp_path):
    """Install the stand-in, with an exit status and an output for each of its runs."""
    script = tmp_path / "stand_in.py"
    script.write_text(STAND_IN, encoding="utf-8")
    start = f'"{sys.executable}" -S "{script}"'
    program = tmp_path / ("claude.bat" if os.name == "nt" else "claude")
    program.write_text(f"@{start} %*" if os.name == "nt" else f'#!/bin/sh\nexec {start} "$@"', encoding="utf-8")
    program.chmod(0o755)
    return lambda *runs: (tmp_path / "plan.json").write_text(json.dumps(runs), encoding="utf-8")


def test_a_missing_program_is_found_before_the_run(run):
    with pytest.raises(UsageError, match="on PATH"):
        check_chat_model("claude:sonnet", run.runtime)


@pytest.mark.parametrize(
    ("output", "system"),
    [(RESULT, 'Say "little"\n& go'), ([{"type": "system"}, RESULT], "é" * 200_000)],
    ids=["plain", "long"],
)
def test_it_runs_isolated_and_counts_all_input(run, plan, tmp_path, budget, output, system):
    plan((0, output))
    assert chat_model("claude:sonnet", run.runtime).complete("--help; $(où)", system=system).text == "Oslo"
    seen = json.loads((tmp_path / "seen.json").read_bytes())
    assert (seen["prompt"], seen["system"]) == ("--help; $(où)", system)
    assert set(seen["files"]) <= {"system.txt", "settings.json"}
    following = dict(zip(seen["argv"], seen["argv"][1:], strict=False))
    assert [following[flag] for flag in ("--model", "--tools", "--setting-sources")] == ["sonnet", "", "user"]
    assert budget.totals() == [Spend("", "", "", "sonnet", 1, 0, 543, 2, 0.25)]


def test_an_overload_and_a_missing_result_are_tried_again(run, plan):
    plan((1, failure("Overloaded", 529)), (1, failure("Slow down", 429)), (0, {"type": "result"}), (0, RESULT))
    assert chat_model("claude:sonnet", run.runtime).complete("Hi").text == "Oslo"


@pytest.mark.parametrize(
    ("status", "output", "error", "message"),
    [
        (0, failure("Credit balance is too low"), RunStopped, "Credit balance"),
        (1, failure("Who are you?", 401), RunStopped, "Who are you"),
        (0, failure("Prompt is too long", 400), ModelError, "too long"),
        (0, "not JSON", ModelError, "not JSON"),
        (0, {**RESULT, "stop_reason": "pause_turn"}, ModelError, "did not finish"),
        (3, RESULT, ModelError, "exit status 3"),
    ],
)
def test_a_failure_is_never_a_reply(run, plan, status, output, error, message):
    plan((status, output))
    with pytest.raises(error, match=message):
        chat_model("claude:sonnet", run.runtime).complete("Hi")


def test_it_keeps_the_users_login_but_not_their_hooks_or_session(run, plan, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDECODE", "1")
    monkeypatch.setenv("CLAUDE_CODE_USE_BEDROCK", "1")
    run(terms={"sonnet": ModelTerms(max_tokens=900, reasoning_effort="low")})
    plan((0, RESULT))
    chat_model("claude:sonnet", run.runtime).complete("Hi")
    seen = json.loads((tmp_path / "seen.json").read_bytes())
    assert seen["environment"] == {
        "CLAUDE_CODE_USE_BEDROCK": "1",
        "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS": "900",
    }
    assert json.loads(seen["settings"])["disableAllHooks"] is True
    assert seen["argv"][seen["argv"].index("--effort") + 1] == "low"


def test_the_model_behind_an_alias_is_recorded(run, plan, budget):
    plan((0, {**RESULT, "modelUsage": {"claude-haiku-1": {}, "claude-sonnet-2": {}}}))
    chat_model("claude:sonnet", run.runtime).complete("Hi")
    assert budget.totals()[0].served == ("claude-sonnet-2",)


def test_a_setting_that_the_program_lacks_is_refused(run):
    run(terms={"sonnet": ModelTerms(temperature=0.5)})
    with pytest.raises(UsageError, match="cannot be given temperature"):
        check_chat_model("claude:sonnet", run.runtime)


def test_a_hang_ends(run, plan):
    plan((0, "hang"))
    run(terms={"sonnet": ModelTerms(timeout=0.2)})
    with pytest.raises(RunStopped, match=r"did not finish in 0\.2 s"):
        chat_model("claude:sonnet", run.runtime).complete("Hi")


def test_its_cache_is_priced_by_kind(run, plan):
    plan((0, RESULT))
    budget = run(terms={"sonnet": ModelTerms(1e6, 10e6, cached_input_price=0.1e6, cache_write_price=1.25e6)})
    chat_model("claude:sonnet", run.runtime).complete("Hi")
    assert budget.totals()[0].cost == pytest.approx(3 + 4 + 625 + 20)
