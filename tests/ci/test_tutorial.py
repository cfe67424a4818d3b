"""The commands of docs/tutorial.md and of the GitLab example, taken from the pages."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.ci.conftest import DROP, SETTINGS

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def shell(program):
    def run(script, folder, **variables):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        env = {**os.environ, "PATH": path, **variables}
        return subprocess.run(
            [program("bash"), "-ec", script], cwd=folder, env=env, capture_output=True, encoding="utf-8"
        )

    return run


def test_the_tutorial(tmp_path, shell):
    set_up, record, gate, report = blocks("tutorial.md", "sh")
    (change,), (table,) = blocks("tutorial.md", "python"), blocks("tutorial.md", "text")
    first = shell(set_up + record, tmp_path)
    assert first.returncode == 0, first

    provider = tmp_path / "memory_provider.py"
    before, line, after = provider.read_text(encoding="utf-8").partition("        return sorted(")
    provider.write_text(before + change + line + after, encoding="utf-8")
    red = shell(gate, tmp_path)
    assert red.returncode == 1, red
    printed = [line.split() for line in red.stdout.splitlines()]
    assert [row for row in table.splitlines() if row.split() not in printed] == []
    assert "Lost 28 questions: syn-01-q002, syn-01-q004," in red.stdout

    assert shell(report, tmp_path).returncode == 0
    assert (tmp_path / "report.html").is_file()


def test_the_gitlab_job(repository, shell):
    (script,) = yaml.safe_load(blocks("ci.md", "yaml")[-1])["memorybench"]["script"]
    base = repository.git("rev-parse", "main")
    repository.configure(SETTINGS + DROP)
    repository.baseline.write_bytes(repository.lowered)
    done = shell(
        script.replace("suites/smoke suites/synthetic", "test_suite.py"),
        repository.root,
        CI_MERGE_REQUEST_TARGET_BRANCH_SHA="",
        CI_MERGE_REQUEST_DIFF_BASE_SHA=base,
        CI_MERGE_REQUEST_LABELS="needs review,accept-memory-drop",
    )
    assert done.returncode == 0, done
    assert "Accepted: the run fails against" in (repository.root / "memorybench-out/summary.md").read_text("utf-8")
