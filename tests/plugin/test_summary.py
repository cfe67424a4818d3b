"""What a run ends with, in the terminal and in summary.md."""

import json
import re
import shlex

from pytest_memorybench.reports.layout import Commands, Folded, as_markdown
from tests.support import tiny_locomo

TEMPORAL = ["box8", "box10"]


def test_a_red_run_says_what_it_lost_and_its_commands_run_as_printed(project):
    data = tiny_locomo()
    data[0]["qa"][4]["question"] += " <b>[x](y)</b>"
    project.write("tiny.json", json.dumps(data))
    green = project.store("--update-snapshots")
    ending = green.output.partition(": updated")[2].splitlines()
    assert len(ending) < 16 and green.says("recall@10 1.000") and "StdDev" not in green.output, green

    red = project.store("--mb-out=red run", "--junitxml=junit.xml", miss=TEMPORAL)
    assert red.says("overall recall@10 fell from 1.000 to 0.667") and "95% interval" not in red.output, red
    assert red.says("h0-q005 What is in box10 of room0? rank 1 not in 0 results")
    assert len(red.output.partition("FAILURES")[2].splitlines()) < 35
    assert "Regression: temporal recall@10" in (project.root / "junit.xml").read_text(encoding="utf-8")
    above, _, below = (red.folder / "summary.md").read_text(encoding="utf-8").partition("<details>")
    assert r"\<b\>\[x\](y)" in above and "```sh" in above and "95% interval" not in above
    assert "95% interval" in below and "Regression: temporal recall@10" in below

    printed = dict(re.findall(r"^(Reproduce|Diagnose|Bisect).*?: (.*)$", red.output, re.MULTILINE))
    again = project.pytest(*shlex.split(printed["Reproduce"])[1:])
    assert again.code == 1 and {row["id"] for row in again.rows} == {"h0-q004", "h0-q005", "h1-q004", "h1-q005"}
    diagnosed = project.command(*shlex.split(printed["Diagnose"])[1:])
    assert diagnosed.code == 0 and diagnosed.says("probing history 2/2"), diagnosed
    assert printed["Bisect"].startswith("memorybench bisect 'red run' --good=")


def test_the_tables_come_when_they_are_asked_for(project):
    run = project.store("-v", "--benchmark-columns=median")
    assert run.says("temporal recall@10 4 1.000") and run.says("benchmark 'memorybench search'"), run


def test_a_usage_error_stands_alone(project, workers):
    project.write("conftest.py", "def pytest_terminal_summary(terminalreporter):\n    terminalreporter.line('Hello')\n")
    run = project.pytest("--mb-gate=recal@10", *workers)
    assert run.refused("Unknown metric"), run
    assert not re.search("Hello|snapshot report|warning|answer tests", run.output), run


def test_nothing_escapes_a_fence_or_a_fold():
    page = as_markdown([Commands({"Run": "x '\n```\n<b>'"}), Folded("</summary> @ana", ["</details>"])])
    assert page.startswith("``````sh\n") and page.count("</summary>") == page.count("</details>") == 1
    assert "@ana" not in page
