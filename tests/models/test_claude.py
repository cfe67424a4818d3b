"""The `claude:` runner, against a stand-in program: PATH holds nothing else."""

import json
import os
import sys

import pytest

from pytest_memorybench.core.errors import ModelError, RunStopped, UsageError
from pytest_memorybench.models import claude
from pytest_memorybench.models.budget import Spend
from pytest_memorybench.models.chat import chat_model, check_chat_model

STAND_IN = """
import json, os, sys, time
here = os.path.dirname(__file__)
plan = json.load(open(os.path.join(here, "plan.json"), encoding="utf-8"))
flag, system = sys.argv[-2:]
system = system if flag == "--system-prompt" else open(system, encoding="utf-8").read()
seen = {"argv": sys.argv[1:], "prompt": sys.stdin.buffer.read().decode(), "system": system, "files": os.listdir()}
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


def test_a_missing_program_is_found_before_the_run():
    with pytest.raises(UsageError, match="on PATH"):
        check_chat_model("claude:sonnet")


@pytest.mark.parametrize(
    ("output", "system"),
    [(RESULT, 'Say "little"\n& go'), ([{"type": "system"}, RESULT], "é" * 200_000)],
    ids=["plain", "long"],
)
def test_it_runs_isolated_and_counts_all_input(plan, tmp_path, budget, output, system):
    plan((0, output))
    assert chat_model("claude:sonnet").complete("--help; $(où)", system=system).text == "Oslo"
    seen = json.loads((tmp_path / "seen.json").read_bytes())
    assert (seen["prompt"], seen["system"]) == ("--help; $(où)", system)
    assert set(seen["files"]) <= {"system.txt"}
    following = dict(zip(seen["argv"], seen["argv"][1:], strict=False))
    assert [following[flag] for flag in ("--model", "--tools", "--setting-sources")] == ["sonnet", "", ""]
    assert budget.totals() == [Spend("", "", "", "sonnet", 1, 0, 543, 2, 0.25)]


def test_an_overload_and_a_missing_result_are_tried_again(plan):
    plan((1, failure("Overloaded", 529)), (1, failure("Slow down", 429)), (0, {"type": "result"}), (0, RESULT))
    assert chat_model("claude:sonnet").complete("Hi").text == "Oslo"


@pytest.mark.parametrize(
    ("status", "output", "error", "message"),
    [
        (0, failure("Credit balance is too low"), RunStopped, "Credit balance"),
        (1, failure("Who are you?", 401), RunStopped, "Who are you"),
        (0, failure("Prompt is too long", 400), ModelError, "too long"),
        (0, "not JSON", ModelError, "not JSON"),
        (3, RESULT, ModelError, "exit status 3"),
    ],
)
def test_a_failure_is_never_a_reply(plan, status, output, error, message):
    plan((status, output))
    with pytest.raises(error, match=message):
        chat_model("claude:sonnet").complete("Hi")


def test_a_hang_ends(plan, monkeypatch):
    plan((0, "hang"))
    monkeypatch.setattr(claude, "TIMEOUT", 0.2)
    with pytest.raises(ModelError, match="did not finish"):
        chat_model("claude:sonnet").complete("Hi")
