"""The action's shell steps, run as a runner would run them, and its files as GitHub would read them."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from pytest_memorybench.cli.init import TEMPLATES
from pytest_memorybench.cli.main import main
from tests.ci.conftest import DROP, SETTINGS
from tests.ci.github import ACTION, TOKEN, pull_request_event, run_action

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


def test_the_package_carries_this_action():
    assert (TEMPLATES / "action.yml").read_bytes() == ACTION.read_bytes(), f"Copy {ACTION} to {TEMPLATES}."


def documented_workflows():
    page = (ACTION.parent / "docs/ci.md").read_text(encoding="utf-8")
    return [block for block in re.findall(r"```yaml\n(.*?)```", page, re.DOTALL) if "runs-on" in block]


@pytest.mark.parametrize(
    "text",
    [ACTION.read_text("utf-8"), (TEMPLATES / "workflow.yml").read_text("utf-8"), *documented_workflows()],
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
    assert main(["init", str(tmp_path)]) == 0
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
    assert "Found 0 errors in 3 files" in done.stderr
