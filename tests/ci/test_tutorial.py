"""The commands of the tutorial and of the GitLab example, taken from the pages."""

import re
from pathlib import Path

import yaml

from tests.ci.conftest import DROP, SETTINGS

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_tutorial(tmp_path, shell):
    set_up, record, commits, gate, find, fix = blocks("start/tutorial.md", "sh")
    (test,), (shown,) = blocks("start/tutorial.md", "python"), blocks("start/tutorial.md", "text")
    red = shell(set_up + record + commits + gate, tmp_path)
    assert red.returncode == 1, red
    assert len(shell("git rev-list main..", tmp_path).stdout.split()) == 8

    found = shell(find, tmp_path)
    culprit = shell("git rev-parse ':/Never recall'", tmp_path).stdout
    assert f"First bad commit: {culprit}" in found.stdout, found
    assert found.returncode == 1
    assert "FAILED test_regression.py::" in found.stdout
    printed, expected = (re.sub("[0-9a-f]{10,}", "", text) for text in (found.stdout, shown))
    assert [line for line in expected.splitlines() if line.removesuffix("...") not in printed] == []
    written = (tmp_path / "test_regression.py").read_text(encoding="utf-8")
    assert written.endswith(test)
    assert len(written.splitlines()) <= 20

    (define_edit,) = re.findall(r"edit\(\).*\n", commits)
    fixed = shell(define_edit + fix, tmp_path)
    assert fixed.returncode == 0, fixed


def test_the_gitlab_job(repository, shell):
    (script,) = yaml.safe_load(blocks("how-to/ci.md", "yaml")[-1])["memorybench"]["script"]
    base = repository.git("rev-parse", "main")
    repository.configure(SETTINGS + DROP)
    repository.baseline.write_bytes(repository.lowered)
    done = shell(
        script.replace("suites/smoke suites/synthetic suites/behaviour suites/conformance", "test_suite.py"),
        repository.root,
        CI_MERGE_REQUEST_TARGET_BRANCH_SHA="",
        CI_MERGE_REQUEST_DIFF_BASE_SHA=base,
        CI_MERGE_REQUEST_LABELS="needs review,accept-memory-drop",
    )
    assert done.returncode == 0, done
    assert "Accepted: the run fails against" in (repository.root / "memorybench-out/summary.md").read_text("utf-8")
