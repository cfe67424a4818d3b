import json

import pytest

from pytest_memorybench.cli.ci.__main__ import main
from tests.ci.github import TOKEN, pull_request_event

MARKER = "<!-- memorybench: memorybench -->"


@pytest.fixture
def comment(server, tmp_path, monkeypatch, capsys):
    (tmp_path / "event").write_text(json.dumps(pull_request_event("a" * 40, "b" * 40)), encoding="utf-8")
    given = {"API_URL": server.url, "REPOSITORY": "acme/agent", "TOKEN": TOKEN, "EVENT_PATH": str(tmp_path / "event")}
    for name, value in given.items():
        monkeypatch.setenv(f"GITHUB_{name}", value)

    def run(page, *arguments):
        if page is not None:
            (tmp_path / "summary.md").write_text(page, encoding="utf-8")
        assert main(["comment", f"--out={tmp_path}", *arguments]) == 0
        return capsys.readouterr().out

    return run


def test_one_comment_for_each_name_among_many(comment, server):
    server.add(f"{MARKER}\ntyped by a person", "User")
    server.add("by a deleted account", None)
    for _ in range(150):
        server.add(f"another bot, quoting {MARKER}", "Bot")
    others = [dict(each) for each in server.comments]
    comment("first\n")
    comment("nightly\n", "--name=slow -->")
    comment("second\n", f"--report-url={server.url}/artifacts/1")
    assert server.comments[:152] == others
    assert [each["body"] for each in server.comments[152:]] == [
        f"{MARKER}\nsecond\n\n[Download the report]({server.url}/artifacts/1) · Measured at {'b' * 40}\n",
        f"<!-- memorybench: slow%20--%3E -->\nnightly\n\nMeasured at {'b' * 40}\n",
    ]


@pytest.mark.parametrize(("status", "level"), [(403, "notice"), (404, "notice"), (401, "warning"), (502, "warning")])
def test_a_refusal_is_no_error(comment, server, status, level):
    server.refusal = status
    (line,) = comment("page\n").splitlines()
    assert line.startswith(f"::{level}::")
    assert f"HTTP {status}" in line


def test_a_long_page_is_cut_between_lines(comment, server):
    comment("- ünï \\<b\\>\n" * 20_000)
    lines = server.comments[0]["body"].splitlines()
    assert set(lines[1:-4]) == {"- ünï \\<b\\>"}
    assert lines[-3].startswith("The rest is cut.")


def test_a_gate_that_died_replaces_an_earlier_pass(comment, server):
    server.add(f"{MARKER}\n## Memory gate: passed", "Bot")
    comment(None)
    assert [each["body"].splitlines()[1] for each in server.comments] == ["## Memory gate: failed"]


def test_a_long_page_is_not_cut_inside_a_transcript(comment, server):
    comment("## Lost\n\n```text\nshort\n```\n\n```text\n" + "said\n" * 20_000 + "```\n")
    body = server.comments[-1]["body"]
    assert body.count("```") == 2 and "short" in body and "The rest is cut." in body


def test_a_long_page_is_cut_with_its_fold_closed(comment, server):
    comment("## Lost\n\n<details>\n" + "| row |\n" * 10_000 + "</details>\n")
    assert server.comments[-1]["body"].partition("</details>")[2].lstrip().startswith("The rest is cut.")
