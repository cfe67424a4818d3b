"""The action's shell steps, run as a runner would run them, and its files as GitHub would read them."""

import os
import re
import shutil
import subprocess
import venv
from pathlib import Path

import pytest
import yaml

from pytest_memorybench.cli.init import TEMPLATES, filled
from pytest_memorybench.cli.main import main
from tests.ci.conftest import DROP, SETTINGS
from tests.ci.github import ACTION, TOKEN, merge_group_event, pull_request_event, run_action

RELEASED_ACTION = ACTION.parent / "tests/promises/action-0.1.0.yml"
LOUD = """
import os, sys

def pytest_unconfigure():
    print("\\n::error::said by a dataset\\n##[warning]and again", os.environ.get("GITHUB_TOKEN"))
    print("::add-mask::passed", end="", file=sys.stderr)
"""


def check_out_merge(repository, workspace):
    """As actions/checkout does for a pull request, two commits deep. Returns the head's commit."""
    head = repository.commit()
    repository.git("switch", "-q", "-C", "merge", "main")
    repository.git("merge", "-q", "--no-ff", "-m", "Merge", "change")
    repository.git("clone", "-q", "--depth=2", "--branch=merge", repository.root.as_uri(), str(workspace))
    repository.git("switch", "-q", "change")
    return head


def test_a_drop_from_push_to_red_to_accepted(repository, server, tmp_path, program):
    program("bash")
    # An input is data, whatever a shell would make of it.
    inputs = {"suites": "test_suite.py", "args": "-q -o 'junit_suite_name=$(touch ran) `touch ran`; \"'"}
    (tmp_path / "push/memorybench-data").mkdir(parents=True)
    (tmp_path / "push/memorybench-data/fetched.json").touch()
    push = run_action(repository.root, tmp_path / "push", server, {}, **inputs)
    assert not push.failed, push.log
    assert push.summary.startswith("## Memory gate: passed")
    assert not (repository.root / "ran").exists()
    assert server.comments == []
    assert re.fullmatch("memorybench/data/[0-9a-f]{16}", push.used["Save datasets"]["key"])

    # The event still names the base that the pull request was opened on, which this checkout lacks.
    stale = repository.git("rev-parse", "main")
    repository.git("switch", "-q", "main")
    repository.commit()
    repository.git("switch", "-q", "change")
    repository.configure(SETTINGS + DROP)
    repository.write("conftest.py", LOUD)
    repository.baseline.write_bytes(repository.lowered)
    head = check_out_merge(repository, tmp_path / "workspace")
    shutil.copytree(push.used["Save this run"]["path"], tmp_path / "red/memorybench-before/memorybench")
    red = run_action(
        tmp_path / "workspace", tmp_path / "red", server, pull_request_event(stale, head, ["bug"]), **inputs
    )
    assert red.failed
    assert red.summary.startswith("## Memory gate: failed"), red.log
    for said in (
        "temporal recall@10 fell from 1.000 to 0.000",
        "providers.mine.miss was not set",
        "conftest.py (added)",
    ):
        assert said in red.summary
    assert "::error::said by a dataset" in red.log
    assert red.commands() == ["::error::The memory gate failed. The job's summary says why."]
    assert TOKEN not in red.log
    assert "Save model replies" in red.used
    assert "Save this run" not in red.used
    uploaded = Path(red.used["Upload the report"]["path"])
    assert {path.name for path in uploaded.iterdir()} == {"report.html", "run", "summary.md"}
    assert "memorybench: " not in red.log.partition("Run folder")[2], "the report refused the base's run"
    (comment,) = server.comments
    assert red.summary in comment["body"]

    event = pull_request_event(stale, head, ["bug", "accept-memory-drop"])
    green = run_action(tmp_path / "workspace", tmp_path / "green", server, event, **inputs)
    assert not green.failed, green.log
    assert "temporal recall@10 fell from 1.000 to 0.000" in green.summary
    (comment,) = server.comments
    assert "## Memory gate: passed" in comment["body"]


def test_a_merge_queue_takes_the_labels_of_its_pull_request(repository, server, tmp_path):
    base = repository.git("rev-parse", "main")
    repository.configure(SETTINGS + DROP)
    repository.baseline.write_bytes(repository.lowered)
    head, event = repository.commit(), merge_group_event(base)

    unread = run_action(repository.root, tmp_path / "red", server, event, suites="test_suite.py")
    assert unread.failed
    assert "recall@10 fell from 1.000" in unread.summary
    assert "Pull request 7 could not be read" in unread.commands()[0]

    server.pull_request = pull_request_event(base, head, ["accept-memory-drop"])["pull_request"]
    labelled = run_action(repository.root, tmp_path / "green", server, event, suites="test_suite.py")
    assert not labelled.failed, labelled.log
    assert server.comments == []


def test_the_released_action_still_gates_and_lets_an_accepted_drop_through_a_queue(repository, server, tmp_path):
    base = repository.git("rev-parse", "main")
    repository.configure(SETTINGS + DROP)
    repository.baseline.write_bytes(repository.lowered)
    event = pull_request_event(base, repository.commit())
    inputs = {"file": RELEASED_ACTION, "suites": "test_suite.py"}

    assert run_action(repository.root, tmp_path / "red", server, event, **inputs).failed
    (comment,) = server.comments
    assert "recall@10 fell from 1.000" in comment["body"]
    queued = run_action(repository.root, tmp_path / "queue", server, merge_group_event(base), **inputs)
    assert not queued.failed, queued.log


@pytest.mark.parametrize(
    ("installed", "inputs", "found"),
    [
        (["on-path", "top/app/.venv"], {}, "on-path"),
        (["top/app/.venv"], {}, "top/app/.venv"),
        (["top/.venv"], {}, "top/.venv"),
        (["poetry's cache"], {}, "poetry's cache"),
        (["on-path", "top/app/own"], {"python": "own/bin/python"}, "top/app/own"),
        (["on-path"], {"python": "own/bin/python"}, None),
        ([], {}, None),
    ],
)
def test_the_environment_with_the_package_is_found(tmp_path, server, installed, inputs, found):
    for name in {"on-path", "top/app/.venv", *installed}:
        venv.create(tmp_path / name, symlinks=True)
    for name in installed:
        next((tmp_path / name).glob("lib/*/site-packages")).joinpath("pytest_memorybench.py").touch()
    # A folder of that name in the checkout is no install.
    (tmp_path / "top/app/pytest_memorybench.py").touch()
    poetry = tmp_path / "on-path/bin/poetry"
    poetry.write_text(f'#!/bin/sh\n[ "$*" = "env info --path" ] && echo "{tmp_path}/poetry\'s cache"\n')
    poetry.chmod(0o755)
    variables = {
        "PATH": f"{poetry.parent}{os.pathsep}{os.defpath}",
        "PYTHONPATH": "",
        "GITHUB_WORKSPACE": str(tmp_path / "top"),
    }

    step = run_action(
        tmp_path / "top/app", tmp_path / "temp", server, {}, only="Find Python", variables=variables, **inputs
    )

    assert step.outputs == ({"path": str(tmp_path / found / "bin/python")} if found else {})
    assert step.failed == ("No Python with pytest-memorybench" in step.log) == (not found)


def documented_workflows():
    page = (ACTION.parent / "docs/how-to/ci.md").read_text(encoding="utf-8")
    return [block for block in re.findall(r"```yaml\n(.*?)```", page, re.DOTALL) if "runs-on" in block]


@pytest.mark.parametrize(
    "text",
    [ACTION.read_text("utf-8"), filled(TEMPLATES / "workflow.yml", TEMPLATES), *documented_workflows()],
    ids=len,
)
def test_safe_for_forks(text):
    document = yaml.safe_load(text)
    steps = [step for job in document.get("jobs", {"": document.get("runs")}).values() for step in job["steps"]]
    assert not [step for step in steps if "${{" in step.get("run", "")]
    assert all(step["with"]["persist-credentials"] is False for step in steps if "checkout" in step.get("uses", ""))
    assert not re.search(r"pull_request_target|secrets\.|pip install .?pytest-memorybench", text)
    assert "runs" in document or document["permissions"] in ({}, {"contents": "read"})


def test_actionlint(tmp_path, program):
    command = [program("actionlint"), f"-shellcheck={program('shellcheck')}"]
    assert main(["init", str(tmp_path), "--recordings=recordings"]) == 0
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    # actionlint reads a composite action's inputs but not its steps, so these are given to it as a workflow's.
    action = yaml.safe_load(ACTION.read_text(encoding="utf-8"))
    steps = {
        "on": {"workflow_call": {"inputs": {name: {"type": "string"} for name in action["inputs"]}}},
        "jobs": {"steps": {"runs-on": "ubuntu-latest", "steps": action["runs"]["steps"]}},
    }
    for number, text in enumerate([yaml.safe_dump(steps, width=1000), *documented_workflows()]):
        (tmp_path / f".github/workflows/{number}.yml").write_text(text, encoding="utf-8")
    done = subprocess.run([*command, "-verbose"], cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Found 0 errors in 4 files" in done.stderr
