"""An agent's run folder, with its store's listing, and its baseline open in every later release.

Never regenerate `agent-1/`: add a folder beside it.
"""

from pathlib import Path

import pytest

from pytest_memorybench.cli.main import main
from pytest_memorybench.gate.baseline import read_baseline
from pytest_memorybench.gate.summary import read_summary
from pytest_memorybench.storage.saved import open_run
from tests.report.building import data_of

STORED = Path(__file__).with_name("agent-1")
# The agent did not look up the first of six questions. It noted all 12 turns, and one thing that nobody said.
SHOWN = [0, 1, 1, 1, 1, 1]


def test_its_rows_keep_the_agents_calls_what_it_saw_and_its_store():
    run = open_run(STORED / "run")
    rows = list(run.full_rows())
    assert [row.metrics["recall_in_context"] for row in rows] == SHOWN
    assert (rows[0].cause, rows[0].calls, rows[0].stored) == ("never-looked-up", [], ("D1:1",))
    assert [(call.name, call.arguments) for call in rows[1].calls] == [("search_notes", {"query": "box2"})]
    assert [hit.evidence for hit in rows[1].seen] == [(), ("D1:3",)]
    (listing,) = (row.listing for row in rows if row.listing)
    assert (listing.total, listing.counts, listing.memories[1].turns) == (13, {"unsupported": 1}, ("D1:1",))
    (summary,) = read_summary(run).results
    assert summary.of_agent and summary.scores["overall"]["store_unsupported"].value == pytest.approx(1 / 13)


def test_its_baseline_opens_and_still_gates_the_agent(project):
    questions = read_baseline(STORED / "baseline.json").questions
    assert [(each.metrics["recall_in_context"], each.metrics["stored"]) for each in questions] == [
        (n, 1) for n in SHOWN
    ]

    for name in ("tiny.json", "agent.py"):
        project.write(name, (STORED / name).read_text("utf-8"))
    project.write("snapshots/locomo-tiny/agent-py-agent-fae553ed.json", (STORED / "baseline.json").read_text("utf-8"))
    run = project.pytest("--provider=agent.py:Agent", "--mb-similarity=off", "--mb-option=skips=box2")

    # Its answers are left aside, since a later judge need not compare with this one.
    (found,) = (
        each
        for each in run.result["gate"]["findings"]
        if (each["slice"], each["metric"]) == ("overall", "recall_in_context")
    )
    assert (found["lost"], found["won"]) == (["h0-q001"], ["h0-q000"]), run


def test_every_command_takes_them(tmp_path):
    for command in (
        ["score", STORED / "run", f"--out={tmp_path}/scored", "--similarity=off"],
        ["report", STORED / "run", f"--out={tmp_path}/report.html"],
        ["compare", STORED / "baseline.json", STORED / "run"],
        ["publish", STORED / "run", f"--out={tmp_path}/bundle.zip"],
        ["verify", tmp_path / "bundle.zip", f"--data={STORED}/tiny.json"],
    ):
        assert main(list(map(str, command))) == 0, command
    (column,) = data_of(tmp_path / "report.html")["boards"][0]["columns"]
    assert len(column["stores"]) == 1
